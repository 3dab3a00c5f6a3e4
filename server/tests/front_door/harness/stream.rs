//! An open inbox, as a browser's tab has it.

use reqwest::{Method, Response};

use super::{Api, PATIENCE, Value};

pub struct Stream {
    response: Response,
    buffer: Vec<u8>,
    pub last_id: Option<String>,
    /// Every message that it has been sent, in order.
    pub messages: Vec<Value>,
}

impl Stream {
    pub async fn open(reader: &Api, last_id: Option<String>) -> Self {
        let mut request = reader.request(Method::GET, "/v1/inbox/stream");
        if let Some(id) = &last_id {
            request = request.header("last-event-id", id);
        }
        let response = request.send().await.unwrap().error_for_status().unwrap();
        Self { response, buffer: Vec::new(), last_id, messages: Vec::new() }
    }

    /// Reads until its counts say that this many are unread.
    pub async fn until_unread(&mut self, unread: usize) {
        loop {
            let Some(end) = self.buffer.windows(2).position(|pair| pair == b"\n\n") else {
                let chunk =
                    tokio::time::timeout(PATIENCE, self.response.chunk()).await.expect("an event");
                self.buffer.extend(chunk.unwrap().expect("an open stream"));
                continue;
            };
            let event = String::from_utf8(self.buffer.drain(..end + 2).collect()).unwrap();
            let field = |name| event.lines().find_map(|line| line.strip_prefix(name));
            let Some(data) =
                field("data: ").map(|data| serde_json::from_str::<Value>(data).unwrap())
            else {
                continue;
            };
            self.last_id = field("id: ").map(str::to_owned);
            match field("event: ") {
                Some("message") => self.messages.push(data),
                _ if data["unread"] == unread => return,
                _ => {}
            }
        }
    }
}
