//! One kept-alive connection, as light as a load generator needs to be.

use anyhow::{Result, ensure};
use http_body_util::{BodyExt, Full};
use hyper::{
    Method, Request,
    body::Bytes,
    client::conn::http1::{SendRequest, handshake},
};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

pub struct Client(SendRequest<Full<Bytes>>);

impl Client {
    pub async fn connect(address: &str) -> Result<Self> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    /// Fails unless the answer is a success.
    pub async fn call(
        &mut self,
        method: Method,
        path: &str,
        key: &str,
        body: impl Into<Bytes>,
    ) -> Result<Bytes> {
        let request = Request::builder().method(method).uri(path).header("host", "bench");
        let request = request.header("authorization", format!("Bearer {key}"));
        let request =
            request.header("content-type", "application/json").body(Full::new(body.into()))?;
        self.0.ready().await?;
        let (head, body) = self.0.send_request(request).await?.into_parts();
        let body = body.collect().await?.to_bytes();
        ensure!(head.status.is_success(), "{path}: {}", String::from_utf8_lossy(&body));
        Ok(body)
    }
}
