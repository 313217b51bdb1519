//! The HTTP server of `--metrics`.

use super::metrics;
use super::monitor::{Condition, Monitor};
use crate::cli::output::Output;
use crate::{Code, Error, Event, Level, Result};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::json;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

/// One more closes the oldest, so that clients cannot take the descriptors that the sink needs.
const CONNECTIONS: usize = 16;

const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

pub fn start(address: &str, monitor: Arc<Monitor>, output: &Output) -> Result<()> {
    let refused = |error: io::Error| {
        Error::new(Code::BadArgument, address).with_cause(&format!(
            "--metrics cannot listen there ({error}); give a free address and port, such as 127.0.0.1:9464"
        ))
    };
    let listener = std::net::TcpListener::bind(address).map_err(refused)?;
    listener.set_nonblocking(true).map_err(refused)?;
    let bound = listener.local_addr().map_err(refused)?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| crate::no_thread(&error))?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) }).map_err(refused)?;
    let spawned =
        std::thread::Builder::new().spawn(move || runtime.block_on(accept(listener, monitor)));
    spawned.map_err(|error| crate::no_thread(&error))?;

    let message = format!("serving http://{bound}/metrics");
    output.event(&Event::notice(Level::Info, "metrics", &message, json!({ "address": bound })));
    Ok(())
}

async fn accept(listener: TcpListener, monitor: Arc<Monitor>) {
    let mut connections = VecDeque::<JoinHandle<()>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            continue;
        };
        connections.retain(|connection| !connection.is_finished());
        if connections.len() >= CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
        }
        connections.push_back(tokio::spawn(serve(stream, monitor.clone())));
        tokio::task::yield_now().await;
    }
}

async fn serve(stream: TcpStream, monitor: Arc<Monitor>) {
    let service =
        service_fn(|request| std::future::ready(Ok::<_, Infallible>(answer(&request, &monitor))));
    let mut builder = http1::Builder::new();
    // A client that breaks off is no concern of the sink's.
    let _ = builder.keep_alive(false).serve_connection(TokioIo::new(stream), service).await;
}

fn answer(request: &Request<Incoming>, monitor: &Monitor) -> Response<String> {
    let check = |failing: &[Condition]| {
        let condition = monitor.condition();
        let is_bad = failing.contains(&condition);
        let status = if is_bad { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
        (status, format!("{}\n", condition.as_str()))
    };
    let (status, body) = match request.uri().path() {
        _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
            (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".into())
        }
        "/metrics" => match metrics::render(monitor) {
            Ok(text) => (StatusCode::OK, text),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")),
        },
        "/health" => check(&[Condition::Outage, Condition::Stuck]),
        "/alive" => check(&[Condition::Stuck]),
        _ => (StatusCode::NOT_FOUND, "there are /metrics, /health and /alive\n".into()),
    };

    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(prometheus::TEXT_FORMAT));
    response
}
