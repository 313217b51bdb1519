package onceward.tests.library;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import onceward.InvalidException;
import onceward.OncewardStream;
import onceward.RefusedException;
import onceward.Stores;
import onceward.internal.Native;
import onceward.internal.NativeLibrary;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Where the JVM meets the native library: threads, panics and class loaders. */
class BoundaryTest {
  @TempDir Path directory;

  @AfterEach
  void clearProperties() {
    System.clearProperty(NativeLibrary.PATH);
    System.clearProperty(NativeLibrary.DIRECTORY);
  }

  /** Returns how a call ends that would wait for ever, once {@code stop} has run. */
  private static Throwable stopped(BiConsumer<Thread, Stores> stop) throws Exception {
    try (ServerSocket silent = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
        Stores stores = Places.stores("http://127.0.0.1:" + silent.getLocalPort())) {
      CompletableFuture<Throwable> ended = new CompletableFuture<>();
      Thread caller =
          new Thread(
              () -> {
                try {
                  stores.open("s3://bucket/file");
                } catch (IOException failure) {
                  ended.complete(failure);
                }
              });
      caller.start();
      try (Socket request = silent.accept()) {
        assertThat(request.getInputStream().read()).isPositive();
        stop.accept(caller, stores);
        return ended.get(3, TimeUnit.MINUTES);
      }
    }
  }

  @Test
  void anInterruptEndsACall() throws Exception {
    assertThat(stopped((caller, stores) -> caller.interrupt()))
        .isInstanceOf(InterruptedIOException.class);
  }

  @Test
  void aCloseFromAnotherThreadEndsACall() throws Exception {
    assertThat(stopped((caller, stores) -> stores.close()))
        .isInstanceOf(InvalidException.class)
        .hasMessageContaining("closed");
  }

  @Test
  void aCloseBesideWritesPublishesNothing() throws Exception {
    try (Stores stores = new Stores()) {
      for (int round = 0; round < 20; round++) {
        OncewardStream stream = stores.open(directory + "/file");
        Thread closer = new Thread(stream::close);
        closer.start();
        assertThatThrownBy(
                () -> {
                  while (true) {
                    stream.write(new byte[70_000]);
                  }
                })
            .isInstanceOf(InvalidException.class);
        closer.join();
      }
    }
    assertThat(directory.resolve("file")).doesNotExist();
  }

  @Test
  void aPanicIsAnExceptionAndTheLibraryGoesOn() throws IOException {
    try (Stores stores = new Stores()) {
      assertThatThrownBy(() -> Native.write(0, new byte[1], 0, -1))
          .isInstanceOf(RefusedException.class)
          .hasMessageContaining("panicked");
      assertThat(stores.open(directory + "/file").commit()).isTrue();
    }
  }

  private void publishInNewLoader(String name) throws Exception {
    URL jar = Stores.class.getProtectionDomain().getCodeSource().getLocation();
    try (URLClassLoader loader = new URLClassLoader(new URL[] {jar}, null)) {
      Object stores = loader.loadClass(Stores.class.getName()).getConstructor().newInstance();
      Object stream =
          stores.getClass().getMethod("open", String.class).invoke(stores, directory + "/" + name);
      stream.getClass().getMethod("commit").invoke(stream);
    }
    assertThat(directory.resolve(name)).exists();
  }

  @Test
  void eachClassLoaderUnpacksItsOwnCopyAndLeavesNone() throws Exception {
    Path unpacked = Files.createDirectory(directory.resolve("unpacked"));
    System.setProperty(NativeLibrary.DIRECTORY, unpacked.toString());
    publishInNewLoader("first");
    publishInNewLoader("second");
    assertThat(unpacked).isEmptyDirectory();
    assertThat(Files.readString(Path.of("/proc/self/maps"))).contains(unpacked.toString());
  }

  @Test
  void anInstalledCopyNeedsNoDirectoryAndServesASecondLoaderToo() throws Exception {
    System.setProperty(NativeLibrary.DIRECTORY, "/dev/null/none");
    assertThatThrownBy(() -> publishInNewLoader("none"))
        .cause()
        .hasMessageContainingAll("/dev/null/none", NativeLibrary.PATH);

    Path installed = directory.resolve("libonceward_jni.so");
    String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
    try (InputStream library =
        Native.class.getResourceAsStream(platform + "/" + installed.getFileName())) {
      Files.copy(library, installed);
    }
    System.setProperty(NativeLibrary.PATH, installed.toString());
    publishInNewLoader("first");
    System.clearProperty(NativeLibrary.DIRECTORY);
    publishInNewLoader("second");
  }

  @Test
  void theBytecodeIsThatOfJava8() throws IOException {
    try (InputStream bytecode = Stores.class.getResourceAsStream("Stores.class")) {
      assertThat(bytecode.readNBytes(8)).endsWith(0, 52);
    }
  }
}
