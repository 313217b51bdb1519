<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>onceward</groupId>
    <artifactId>onceward-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>onceward</artifactId>

  <properties>
    <repository>${project.basedir}/../../..</repository>
    <!-- Where the native library is. Give it to take one that is built already. -->
    <native.directory>${repository}/target/release</native.directory>
  </properties>

  <build>
    <resources>
      <resource>
        <directory>${native.directory}</directory>
        <includes>
          <include>libonceward_jni.so</include>
          <include>libonceward_jni.dylib</include>
        </includes>
        <targetPath>onceward/internal/${os.name}-${os.arch}</targetPath>
      </resource>
      <resource>
        <directory>${repository}</directory>
        <includes>
          <include>LICENSE-*</include>
        </includes>
        <targetPath>META-INF</targetPath>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <configuration>
          <!-- An older library from another directory must replace a newer one. -->
          <overwrite>true</overwrite>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-javadoc-plugin</artifactId>
        <version>3.12.0</version>
        <configuration>
          <excludePackageNames>onceward.internal</excludePackageNames>
          <doclint>all,-missing</doclint>
        </configuration>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>cargo</id>
      <activation>
        <property><name>!native.directory</name></property>
      </activation>
      <build>
        <plugins>
          <plugin>
            <groupId>org.codehaus.mojo</groupId>
            <artifactId>exec-maven-plugin</artifactId>
            <version>3.6.4</version>
            <executions>
              <execution>
                <phase>generate-resources</phase>
                <goals><goal>exec</goal></goals>
                <configuration>
                  <executable>cargo</executable>
                  <workingDirectory>${repository}</workingDirectory>
                  <commandlineArgs>build --locked --release -p onceward-jni --target-dir target</commandlineArgs>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
