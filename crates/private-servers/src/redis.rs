//! A private Redis. It keeps nothing on disk, because nothing in it needs to survive.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use tokio::net::TcpStream;

use crate::{
    Folder, Server,
    child::{Program, Recipe, lock_log},
};

struct Redis {
    program: Program,
    port: u16,
}

impl Recipe for Redis {
    fn program(&self) -> &Program {
        &self.program
    }

    async fn is_ready(&self) -> bool {
        TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await.is_ok()
    }
}

pub async fn start_redis(folder: &Folder) -> Result<Server> {
    let binary = which::which("redis-server").or_else(|_| which::which("valkey-server")).context(
        "Redis is not installed. Install it (on Debian: apt-get install redis-server), or set \
         REDIS_URL to use another server",
    )?;
    let log = folder.join("redis.log");
    drop(lock_log(&log).await?);
    let (password, port) = (folder.secret("redis.password")?, folder.port("redis.port")?);
    // In a file, because other users can read a command line.
    let settings = format!("bind 127.0.0.1\nport {port}\nsave \"\"\nrequirepass {password}\n");
    folder.write("redis.conf", &settings)?;
    let program = Program {
        arguments: vec![binary.into(), folder.join("redis.conf").into()],
        folder: folder.join(""),
        log,
        user: None,
    };
    Server::start(Redis { program, port }, format!("redis://:{password}@127.0.0.1:{port}")).await
}
