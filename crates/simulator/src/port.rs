//! A loopback port that can refuse connections for a while, and stay ours.

use std::{
    future::poll_fn,
    io,
    net::{Ipv4Addr, SocketAddr},
    pin::Pin,
    sync::{Arc, Weak},
    task::Poll,
};

use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    runtime::Handle,
    task::{AbortHandle, JoinSet},
};

use crate::state::State;

type Serve = fn(TcpStream, Arc<State>) -> Pin<Box<dyn Future<Output = ()> + Send>>;

pub struct Port {
    pub address: SocketAddr,
    /// Bound and never listening, so that nothing else takes the port while it is closed.
    _reservation: TcpSocket,
    /// The listener is held here and not by its task, so that closing it takes effect at once.
    open: Mutex<Option<(Arc<TcpListener>, AbortHandle)>>,
    runtime: Handle,
    state: Arc<State>,
    serve: Serve,
}

impl Port {
    pub fn open(state: &Arc<State>, serve: Serve) -> io::Result<Self> {
        let reservation = TcpSocket::new_v4()?;
        reservation.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        // Only now, or it could have been given another simulator's port.
        reservation.set_reuseport(true)?;
        let port = Self {
            address: reservation.local_addr()?,
            _reservation: reservation,
            open: Mutex::default(),
            runtime: Handle::current(),
            state: state.clone(),
            serve,
        };
        port.listen()?;
        Ok(port)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn listen(&self) -> io::Result<()> {
        let (mut open, _runtime) = (self.open.lock(), self.runtime.enter());
        if open.is_none() {
            let socket = TcpSocket::new_v4()?;
            socket.set_reuseport(true)?;
            socket.bind(self.address)?;
            let listener = Arc::new(socket.listen(4096)?);
            let task =
                tokio::spawn(accept(Arc::downgrade(&listener), self.state.clone(), self.serve));
            *open = Some((listener, task.abort_handle()));
        }
        Ok(())
    }

    pub fn close(&self) {
        if let Some((_, task)) = self.open.lock().take() {
            task.abort();
        }
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        self.close();
    }
}

async fn accept(listener: Weak<TcpListener>, state: Arc<State>, serve: Serve) {
    let mut connections = JoinSet::new();
    let next = || poll_fn(|cx| listener.upgrade().map_or(Poll::Pending, |it| it.poll_accept(cx)));
    while let Ok((socket, _)) = next().await {
        let _ = socket.set_nodelay(true);
        connections.spawn(serve(socket, state.clone()));
        while connections.try_join_next().is_some() {}
    }
}
