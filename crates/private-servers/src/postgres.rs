//! A private Postgres.

use std::{
    env,
    ffi::OsString,
    fs::{self, DirBuilder},
    os::unix::fs::{DirBuilderExt, chown},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use nix::unistd::{Uid, User};

use crate::{
    Folder, Server,
    child::{Program, Recipe, lock_log},
};

const OLDEST_VERSION: u32 = 15;

const SETTINGS: &[&str] = &[
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "max_connections=300",
    // Memory is only taken as the data grows into it.
    "shared_buffers=1GB",
    "max_wal_size=4GB",
    // Filling a new log file with zeros stops every commit meanwhile.
    "wal_init_zero=off",
    // The waiting table turns over in seconds.
    "autovacuum_naptime=5s",
    // Statements and their details can hold tenants' text.
    "log_error_verbosity=terse",
    "log_checkpoints=off",
];

struct Postgres {
    program: Program,
    pid_file: PathBuf,
}

impl Recipe for Postgres {
    fn program(&self) -> &Program {
        &self.program
    }

    fn clear_leftovers(&self) {
        // After a crash or a reboot its process id can belong to anything.
        let _ = fs::remove_file(&self.pid_file);
    }

    async fn is_ready(&self) -> bool {
        let pid_file = fs::read_to_string(&self.pid_file).unwrap_or_default();
        pid_file.lines().nth(7).is_some_and(|status| status.starts_with("ready"))
    }
}

/// Starts Postgres on `folder/postgres`, creating the database on first use.
pub async fn start_postgres(folder: &Folder) -> Result<Server> {
    let (home, log) = (folder.join("postgres"), folder.join("postgres.log"));
    let user = unprivileged_user()?;
    let give_to_user = |path: &Path| match &user {
        Some(user) => chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw())),
        None => Ok(()),
    };
    DirBuilder::new().recursive(true).mode(0o700).create(&home)?;
    give_to_user(&home)?;
    // Another user may be unable to walk down to the folder, as under /root. An open descriptor
    // gets it there without loosening anyone's permissions.
    let inside = |name: &str| match user {
        Some(_) if cfg!(target_os = "linux") => Path::new("/proc/self/fd/4").join(name),
        _ => home.join(name),
    };
    let version = fs::read_to_string(home.join("data/PG_VERSION")).ok();
    let bin = find_programs(version.as_deref().map(str::trim))?;
    let program = |arguments: Vec<OsString>| Program {
        arguments,
        folder: home.clone(),
        log: log.clone(),
        user: user.clone(),
    };

    drop(lock_log(&log).await?);
    let password = folder.secret("postgres/password")?;
    if !home.join("data").try_exists()? {
        give_to_user(&home.join("password"))?;
        // Made aside and moved into place, so that a crash cannot leave half a database.
        let _ = fs::remove_dir_all(home.join("new"));
        let mut initdb = vec![bin.join("initdb").into(), inside("new").into()];
        initdb.extend(["--pwfile".into(), inside("password").into()]);
        initdb
            .extend(["-Utidings", "-Ascram-sha-256", "-EUTF8", "--no-locale"].map(OsString::from));
        program(initdb).run().await?;
        fs::rename(home.join("new"), home.join("data"))?;
    }

    let port = folder.port("postgres.port")?;
    let mut postgres = vec![bin.join("postgres").into(), "-D".into(), inside("data").into()];
    postgres.push(format!("-p{port}").into());
    postgres.extend(SETTINGS.iter().map(|setting| format!("--{setting}").into()));
    let recipe =
        Postgres { program: program(postgres), pid_file: home.join("data/postmaster.pid") };
    let url = format!("postgres://tidings:{password}@127.0.0.1:{port}/postgres?sslmode=disable");
    Server::start(recipe, url).await
}

/// Postgres refuses to run as root.
fn unprivileged_user() -> Result<Option<User>> {
    if !Uid::effective().is_root() {
        return Ok(None);
    }
    let user = ["postgres", "nobody"].iter().find_map(|name| User::from_name(name).ok()?);
    user.map(Some).context("Postgres cannot run as root: add a user named postgres")
}

/// The folder of `initdb` and `postgres`. Debian keeps them off the PATH, one folder a version.
fn find_programs(data_version: Option<&str>) -> Result<PathBuf> {
    if let Some(chosen) = env::var_os("PG_BIN") {
        return Ok(chosen.into());
    }
    let debian = |version: &str| Path::new("/usr/lib/postgresql").join(version).join("bin");
    let on_path = which::which("postgres")
        .ok()
        .and_then(|found| Some(found.canonicalize().ok()?.parent()?.to_owned()));
    let newest_first = (OLDEST_VERSION..40).rev().map(|version| debian(&version.to_string()));
    (data_version.map(debian).into_iter().chain(on_path).chain(newest_first))
        .find(|folder| folder.join("initdb").exists())
        .with_context(|| {
            format!(
                "Postgres {OLDEST_VERSION} or later is not installed. Install it (on Debian: \
                 apt-get install postgresql), or set DATABASE_URL to use another server"
            )
        })
}
