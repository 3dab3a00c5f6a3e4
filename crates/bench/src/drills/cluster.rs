//! A server and two workers on a Postgres and a Redis of their own, and the faults that they can suffer.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use nix::sys::signal::Signal::{SIGCONT, SIGKILL, SIGSTOP};
use private_servers::{Folder, Server, start_postgres, start_redis};
use simulator::Proxy;
use tokio::process::Child;

use crate::{
    installation::{Installation, signal},
    load::wait,
    usage,
};

/// A lease is half as long again. The defaults would make each round last a minute.
const TIMEOUTS: [&str; 4] = ["--provider-timeout", "2s", "--retry-delay", "500ms"];
const BEYOND_A_LEASE: f64 = 5.0;
const DISK: &str = "size=6g";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillServer,
    KillWorker,
    KillPostgres,
    WipeRedis,
    CutPostgres,
    CutRedis,
    PauseWorker,
    FillDisk,
}

pub struct Cluster {
    /// The server, and then the workers.
    processes: Vec<Child>,
    /// To Postgres, and to Redis.
    proxies: [Proxy; 2],
    servers: [Server; 2],
    folder: Folder,
    disk: Option<SmallDisk>,
}

/// A filesystem in memory, whose size can change while it is in use.
struct SmallDisk(PathBuf);

impl SmallDisk {
    fn mount(&self, options: &str) -> Result<()> {
        let output = Command::new("mount")
            .args(["-t", "tmpfs", "-o", options, "drill"])
            .arg(&self.0)
            .output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(())
    }

    fn new(path: &Path) -> Result<Self> {
        fs::create_dir(path)?;
        let disk = Self(path.to_owned());
        disk.mount(DISK).map(|()| disk)
    }

    /// It cannot be made smaller than what it holds, which is growing.
    fn fill(&self) -> Result<()> {
        let shrink = |spare: u64| {
            let usage =
                Command::new("df").args(["--output=used", "-B1"]).arg(&self.0).output()?.stdout;
            let used: u64 =
                String::from_utf8(usage)?.lines().last().unwrap_or_default().trim().parse()?;
            self.mount(&format!("remount,size={}", used + spare))
        };
        shrink(1 << 16).or_else(|_| shrink(1 << 18)).or_else(|_| shrink(1 << 20))
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).output();
    }
}

async fn spawn(installation: &Installation, index: usize) -> Result<(Child, String)> {
    let role = if index == 0 { "serve" } else { "work" };
    installation.spawn(&[&[role][..], &TIMEOUTS].concat()).await
}

impl Cluster {
    pub async fn start(installation: &mut Installation) -> Result<Self> {
        let home = installation.folder().join("servers");
        let disk =
            SmallDisk::new(&home).inspect_err(|why| println!("No full disk, because {why}")).ok();
        let folder = Folder::open(&home)?;
        let servers = [start_postgres(&folder).await?, start_redis(&folder).await?];
        let proxies = [Proxy::to(servers[0].url()).await, Proxy::to(servers[1].url()).await];
        let ([postgres, redis], secret) =
            (proxies.each_ref().map(|proxy| &proxy.url), folder.secret("secret")?);
        let settings =
            format!("DATABASE_URL={postgres}\nREDIS_URL={redis}\nTIDINGS_SECRET={secret}\n");
        fs::write(installation.folder().join("env"), settings)?;
        installation.run(&["migrate"]).await?;
        let server;
        (server, installation.address) = spawn(installation, 0).await?;
        let processes =
            vec![server, spawn(installation, 1).await?.0, spawn(installation, 2).await?.0];
        Ok(Self { processes, proxies, servers, folder, disk })
    }

    pub fn faults(&self) -> Vec<Fault> {
        use Fault::*;
        let always =
            [KillServer, KillWorker, KillPostgres, WipeRedis, CutPostgres, CutRedis, PauseWorker];
        always.into_iter().chain(self.disk.as_ref().map(|_| FillDisk)).collect()
    }

    /// Returns when its cause is gone.
    pub async fn suffer(
        &mut self,
        fault: Fault,
        installation: &Installation,
        random: &mut Rng,
    ) -> Result<()> {
        let worker = random.usize(1..self.processes.len());
        match fault {
            Fault::KillServer | Fault::KillWorker => {
                let index = if fault == Fault::KillServer { 0 } else { worker };
                self.processes[index].kill().await?;
                self.processes[index] = spawn(installation, index).await?.0;
            }
            Fault::KillPostgres => {
                let pid_file =
                    fs::read_to_string(self.folder.join("postgres/data/postmaster.pid"))?;
                let family = usage::family(pid_file.lines().next().unwrap_or_default().parse()?);
                signal(family[0], SIGKILL)?;
                // Some have ended by themselves already.
                family[1..].iter().for_each(|pid| drop(signal(*pid, SIGKILL)));
            }
            Fault::WipeRedis => {
                let redis = redis::Client::open(self.servers[1].url())?;
                redis::cmd("FLUSHALL")
                    .exec_async(&mut redis.get_multiplexed_async_connection().await?)
                    .await?;
            }
            Fault::CutPostgres | Fault::CutRedis => {
                let proxy = &self.proxies[usize::from(fault == Fault::CutRedis)];
                proxy.cut();
                wait(0.1 + 2.0 * random.f64()).await?;
                proxy.mend();
            }
            Fault::PauseWorker => {
                let pid = self.processes[worker].id().context("a running worker")?;
                signal(pid, SIGSTOP)?;
                wait(BEYOND_A_LEASE).await?;
                signal(pid, SIGCONT)?;
            }
            Fault::FillDisk => {
                let disk = self.disk.as_ref().context("a small disk")?;
                disk.fill()?;
                wait(3.0).await?;
                disk.mount(&format!("remount,{DISK}"))?;
            }
        }
        for process in &mut self.processes {
            ensure!(process.try_wait()?.is_none(), "a process ended by itself after {fault:?}");
        }
        Ok(())
    }

    pub async fn stop(self) {
        drop(self.processes);
        for server in self.servers {
            server.stop().await;
        }
    }
}
