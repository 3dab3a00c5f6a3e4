//! The listener that the HTTP providers share. It is plain hyper, so that it can hang up.

use std::{io, sync::Arc};

use http_body_util::{BodyExt, Full};
use hyper::{
    Method, Request, Response,
    body::{Bytes, Incoming},
    header::AUTHORIZATION,
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::{net::TcpListener, task::JoinSet};

use crate::{Behaviour, Received, State, sendgrid, twilio};

pub type Reply = Response<Full<Bytes>>;

/// A provider's wire format.
pub struct Api {
    /// Reads a call from its `Authorization` header and its body, or refuses it.
    pub read: fn(&str, &[u8]) -> Result<Received, Box<Reply>>,
    pub answer: fn(Behaviour) -> Reply,
}

pub async fn serve(listener: TcpListener, state: Arc<State>) {
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        let _ = socket.set_nodelay(true);
        let state = state.clone();
        let service = service_fn(move |request| handle(state.clone(), request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
        while connections.try_join_next().is_some() {}
    }
}

async fn handle(state: Arc<State>, request: Request<Incoming>) -> io::Result<Reply> {
    let (head, body) = request.into_parts();
    let api = match head.uri.path() {
        _ if head.method != Method::POST => return Ok(json(405, Value::Null)),
        sendgrid::PATH => sendgrid::API,
        path if twilio::serves(path) => twilio::API,
        _ => return Ok(json(404, Value::Null)),
    };
    let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
    let authorization = head.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let message = match (api.read)(authorization.unwrap_or_default(), &body) {
        Ok(message) => message,
        Err(refusal) => return Ok(*refusal),
    };
    let behaviour = state.next_behaviour();
    state.play(behaviour, message).await;
    if behaviour == Behaviour::HangUp {
        return Err(io::ErrorKind::ConnectionAborted.into());
    }
    Ok((api.answer)(behaviour))
}

pub fn json(status: u16, body: Value) -> Reply {
    let reply = Response::builder().status(status).header("content-type", "application/json");
    reply.body(body.to_string().into()).expect("a valid status")
}
