//! One kept-alive connection. It shares two cores with what it measures, so it writes and reads
//! HTTP directly, as load generators do.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use hyper::Method;
use serde_json::Value;
use simulator::Post;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

pub struct Client {
    socket: TcpStream,
    buffer: Vec<u8>,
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
    pub async fn connect(address: &str) -> Result<Self> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        Ok(Self { socket, buffer: Vec::with_capacity(4096) })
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
        self.socket.write_all(&self.buffer).await?;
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
        self.socket.write_all(request).await?;
        self.answer().await
    }

    async fn answer(&mut self) -> Result<&[u8]> {
        self.buffer.clear();
        let (status, body) = loop {
            ensure!(self.socket.read_buf(&mut self.buffer).await? > 0, "the connection was closed");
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
        let body = &self.buffer[body..];
        ensure!((200..300).contains(&status), "{status}: {}", String::from_utf8_lossy(body));
        Ok(body)
    }
}
