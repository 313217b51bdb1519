//! The async API, and the blocking one inside a runtime.

use onceward::asynchronous::AsyncStream;
use onceward::s3::{S3Options, S3Store};
use onceward::{Code, Onceward, Options, Outcome};
use onceward_tests::data::{self, MIB};
use onceward_tests::fails;
use onceward_tests::site::Site;
use std::pin::{Pin, pin};
use std::task::Poll;
use tokio::io::AsyncWrite;

fn single_threaded() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

/// Polls once, and cancels if that was not enough.
async fn at_once<T>(future: impl Future<Output = T>) -> Option<T> {
    let mut future = pin!(future);
    std::future::poll_fn(|context| match future.as_mut().poll(context) {
        Poll::Ready(value) => Poll::Ready(Some(value)),
        Poll::Pending => Poll::Ready(None),
    })
    .await
}

#[test]
fn cancelled_calls_neither_lose_nor_repeat_bytes() {
    let site = Site::minio();
    let bucket = site.bucket();
    let store = S3Store::with_client(
        &bucket.server.client(),
        &bucket.name,
        &bucket.prefix,
        S3Options::default(),
    )
    .unwrap();
    let once = Onceward::new(store).into_async();
    let job = async move {
        let (mut stream, mut expected, mut cancelled) =
            (once.open("file", &Options::new()).await.unwrap(), Vec::new(), 0);
        for seed in 0..30 {
            let bytes = data::bytes(seed, MIB / 2);
            match at_once(stream.append(&bytes)).await {
                Some(taken) => expected.extend(taken.map(|()| bytes).unwrap()),
                None => cancelled += 1,
            }
            if seed % 10 == 9 {
                assert_eq!(stream.persist().await.unwrap().length(), expected.len() as u64);
                cancelled += usize::from(at_once(stream.persist()).await.is_none());
            }
        }
        let count =
            std::future::poll_fn(|context| Pin::new(&mut stream).poll_write(context, b"end"))
                .await
                .unwrap();
        expected.extend(&b"end"[..count]);
        let handle = stream.seal().await.unwrap();
        at_once(once.commit(&handle)).await;
        once.commit(&handle).await.unwrap();
        assert!(cancelled > 0);
        expected
    };
    let runtime = single_threaded();
    // Spawning proves that the futures are `Send`.
    let expected = runtime.block_on(runtime.spawn(job)).unwrap();
    site.assert_holds("file", &expected);
}

#[test]
fn the_blocking_api_works_inside_a_runtime() {
    let site = Site::minio();
    single_threaded().block_on(async {
        let mut stream = site.with_options(|_| ()).open("file", &Options::new()).unwrap();
        stream.append(b"bytes").unwrap();
        assert_eq!(stream.commit().unwrap(), Outcome::Published);
    });
    site.assert_holds("file", b"bytes");
}

#[test]
fn a_runtime_that_can_start_no_thread_gets_an_error() {
    let site = Site::component();
    let mut stream = site.once.open("file", &Options::new()).unwrap();
    stream.append(b"kept").unwrap();
    let handle = stream.persist().unwrap();
    let mut stream = AsyncStream::from(stream);

    // No address space holds such a stack.
    let starved =
        tokio::runtime::Builder::new_current_thread().thread_stack_size(1 << 60).build().unwrap();
    starved.block_on(async {
        let once = site.once.clone().into_async();
        fails(once.open("other", &Options::new()).await, Code::StoreFailed);
        stream.append(b", dropped").await.unwrap();
        fails(stream.persist().await, Code::StoreFailed);
    });
    // With threads again, the stream must not go on past the bytes that it dropped.
    fails(single_threaded().block_on(stream.commit()), Code::StoreFailed);

    site.once.recover(&handle, &Options::new()).unwrap().commit().unwrap();
    site.assert_holds("file", b"kept");
}
