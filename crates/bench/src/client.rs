//! One kept-alive connection. It shares two cores with what it measures, so it writes and reads
//! HTTP directly, as load generators do.

use std::{fmt, io::Write};

use anyhow::{Context, Result, ensure};
use hyper::Method;
use serde_json::Value;
use simulator::Post;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

/// It connects when it is first used, and again after its connection breaks.
pub struct Client {
    address: String,
    socket: Option<TcpStream>,
    buffer: Vec<u8>,
}

/// An answer that is not a success.
#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    body: String,
}

impl std::error::Error for Refusal {}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.status, self.body)
    }
}

fn request<'a>(
    bytes: &mut Vec<u8>,
    (method, path): (&Method, &str),
    headers: impl IntoIterator<Item = [&'a str; 3]>,
    body: &[u8],
) -> Result<()> {
    write!(bytes, "{method} {path} HTTP/1.1\r\nhost: bench\r\ncontent-length: {}\r\n", body.len())?;
    for piece in headers.into_iter().flat_map(|pieces| pieces.into_iter().chain(["\r\n"])) {
        bytes.extend_from_slice(piece.as_bytes());
    }
    bytes.extend_from_slice(b"\r\n");
    bytes.extend_from_slice(body);
    Ok(())
}

/// A callback, ready for [`Client::exchange`].
pub fn written(post: &Post) -> Result<Vec<u8>> {
    let (mut bytes, path) =
        (Vec::new(), post.url.find("/callbacks/").context("a callback's path")?);
    let headers = post.headers.iter().map(|(name, value)| [&**name, ": ", value]);
    request(&mut bytes, (&Method::POST, &post.url[path..]), headers, &post.body)?;
    Ok(bytes)
}

impl Client {
    pub fn new(address: &str) -> Self {
        Self { address: address.to_owned(), socket: None, buffer: Vec::with_capacity(4096) }
    }

    /// Fails unless the answer is a success.
    pub async fn call(
        &mut self,
        method: Method,
        path: &str,
        key: &str,
        body: impl AsRef<[u8]>,
    ) -> Result<&[u8]> {
        let headers =
            [["authorization", ": Bearer ", key], ["content-type", ": ", "application/json"]];
        self.buffer.clear();
        request(&mut self.buffer, (&method, path), headers, body.as_ref())?;
        self.answer().await.with_context(|| path.to_owned())
    }

    pub async fn json(
        &mut self,
        method: Method,
        path: &str,
        key: &str,
        body: Value,
    ) -> Result<Value> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        Ok(serde_json::from_slice(self.call(method, path, key, body).await?)?)
    }

    pub async fn exchange(&mut self, request: &[u8]) -> Result<&[u8]> {
        request.clone_into(&mut self.buffer);
        self.answer().await
    }

    /// Sends the request that is in the buffer.
    async fn answer(&mut self) -> Result<&[u8]> {
        let mut socket = match self.socket.take() {
            Some(socket) => socket,
            None => {
                let socket = TcpStream::connect(&self.address).await?;
                socket.set_nodelay(true)?;
                socket
            }
        };
        socket.write_all(&self.buffer).await?;
        self.buffer.clear();
        let (status, body) = loop {
            ensure!(socket.read_buf(&mut self.buffer).await? > 0, "the connection was closed");
            let mut headers = [httparse::EMPTY_HEADER; 16];
            let mut head = httparse::Response::new(&mut headers);
            let httparse::Status::Complete(start) = head.parse(&self.buffer)? else { continue };
            let length = head.headers.iter().find(|header| header.name == "content-length");
            let length: usize =
                str::from_utf8(length.context("a content-length")?.value)?.parse()?;
            if self.buffer.len() >= start + length {
                break (head.code.unwrap_or_default(), start);
            }
        };
        self.socket = Some(socket);
        let body = &self.buffer[body..];
        if !(200..300).contains(&status) {
            return Err(Refusal { status, body: String::from_utf8_lossy(body).into() }.into());
        }
        Ok(body)
    }
}
