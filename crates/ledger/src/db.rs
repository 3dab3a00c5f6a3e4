//! Connections, migrations, and errors sorted by what the caller can do about them.

use std::time::Duration;

use sqlx::{
    Connection as _, PgConnection, PgPool, Postgres, Transaction,
    migrate::{MigrateError, Migrator},
    pool::PoolConnection,
    postgres::{
        PgConnectOptions, PgDatabaseError, PgPoolOptions,
        PgSeverity::{Fatal, Panic},
    },
};

pub type SessionStore = tower_sessions_sqlx_store::PostgresStore;
pub type Connection = PgConnection;
pub type Tx = Transaction<'static, Postgres>;
pub type Result<T, E = Error> = std::result::Result<T, E>;

static MIGRATOR: Migrator = sqlx::migrate!("../../migrations");

const EVERY_CONNECTION: [(&str, &str); 4] = [
    // A 202 promises that the commit reached the disk.
    ("synchronous_commit", "on"),
    ("idle_in_transaction_session_timeout", "15s"),
    ("statement_timeout", "30s"),
    ("jit", "off"),
];

/// Batch statements join a few hundred keys to tables whose size changes by the second, and a plan
/// made while one was empty would go on scanning it once it is full. These settings leave only
/// index lookups, as long as a statement offers no other way into an index. So an update or delete
/// joins on an index's first column by `= any(array[x])`, because plain `=` lets the planner walk
/// the whole index in order, and it compares no indexed column with a constant.
const BATCH_PLANS: [(&str, &str); 5] = [
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
    ("enable_bitmapscan", "off"),
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Postgres cannot be reached: {0}")]
    Away(sqlx::Error),
    /// Another transaction was in the way. Nothing was stored, and a repeat may well succeed.
    #[error("another transaction held the same rows")]
    Contended,
    #[error("{0}")]
    Other(sqlx::Error),
    #[error("migrating: {0}")]
    Migration(#[from] MigrateError),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Tls};
        let code = error.as_database_error().and_then(|error| error.code()).unwrap_or_default();
        // Connection trouble, exhausted resources, shutdown, and a standby that cannot write.
        let away = ["08", "53", "57", "25006", "25P03"].iter().any(|class| code.starts_with(class));
        // On a full disk, a new connection is ended with no better code than "internal error".
        let postgres = error.as_database_error().and_then(|error| error.try_downcast_ref());
        let is_fatal = |error: &PgDatabaseError| matches!(error.severity(), Fatal | Panic);
        let away = away || (code == "XX000" && postgres.is_some_and(is_fatal));
        if matches!(&*code, "40P01" | "40001" | "55P03") {
            Self::Contended
        } else if away || matches!(error, Io(_) | Tls(_) | PoolTimedOut | PoolClosed) {
            Self::Away(error)
        } else {
            Self::Other(error)
        }
    }
}

/// Separate pools, so that slow reads cannot starve sends, nor either of them a revocation.
#[derive(Clone)]
pub struct Db {
    options: PgConnectOptions,
    general: PgPool,
    batch: PgPool,
    bulk: PgPool,
    watch: PgPool,
}

const GENERAL: u32 = 12;
const BATCH: u32 = 16;
const BULK: u32 = 2;

impl Db {
    pub const MOST_CONNECTIONS: u32 = GENERAL + BATCH + BULK + 1;

    /// Does not connect until a connection is needed.
    pub fn new(url: &str) -> Result<Self> {
        let options = url.parse::<PgConnectOptions>()?.application_name("tidings");
        let common = options.clone().options(EVERY_CONNECTION);
        let general = common.clone().options([("lock_timeout", "5s")]);
        let batch = common.options(BATCH_PLANS).options([("lock_timeout", "250ms")]);
        Ok(Self {
            options,
            watch: pool(general.clone(), 1),
            general: pool(general, GENERAL),
            bulk: pool(batch.clone().options([("synchronous_commit", "off")]), BULK),
            batch: pool(batch, BATCH),
        })
    }

    /// Outside the pools and without their timeouts, for an operator's long jobs.
    pub async fn patient_connection(&self) -> Result<Connection> {
        Ok(PgConnection::connect_with(&self.options).await?)
    }

    pub async fn begin_on(connection: &mut Connection) -> Result<Transaction<'_, Postgres>> {
        Ok(connection.begin().await?)
    }

    /// For the rest of its transaction.
    pub async fn plan_for_batches(db: &mut Connection) -> Result<()> {
        for (name, value) in BATCH_PLANS {
            sqlx::query!("select from set_config($1, $2, true)", name, value)
                .execute(&mut *db)
                .await?;
        }
        Ok(())
    }

    pub async fn migrate(&self) -> Result<()> {
        Ok(MIGRATOR.run(&mut self.patient_connection().await?).await?)
    }

    pub async fn is_migrated(&self) -> Result<bool> {
        let mut connection = self.patient_connection().await?;
        let applied = sqlx::query_scalar("select version from _sqlx_migrations where success");
        let applied: Vec<i64> = match applied.fetch_all(&mut connection).await {
            Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some("42P01") => vec![],
            other => other?,
        };
        Ok(MIGRATOR.iter().all(|migration| applied.contains(&migration.version)))
    }

    pub async fn connection(&self) -> Result<PoolConnection<Postgres>> {
        Ok(self.general.acquire().await?)
    }

    pub async fn begin(&self) -> Result<Tx> {
        Ok(self.general.begin().await?)
    }

    /// For several reads that must agree with each other.
    pub async fn begin_snapshot(&self) -> Result<Tx> {
        Ok(self.general.begin_with("begin isolation level repeatable read read only").await?)
    }

    /// For the group commits and claims.
    pub async fn begin_batch(&self) -> Result<Tx> {
        Ok(self.batch.begin().await?)
    }

    /// For imports. A connection pays for each page that it first touches, so they keep to two.
    ///
    /// Its commit does not wait for the disk. A chunk that a crash loses is applied again, and the
    /// commit that says `done` waits for all before it.
    pub async fn begin_bulk(&self) -> Result<Tx> {
        Ok(self.bulk.begin().await?)
    }

    /// For a group commit of one statement.
    pub async fn batch_connection(&self) -> Result<PoolConnection<Postgres>> {
        Ok(self.batch.acquire().await?)
    }

    /// For noticing changes of configuration.
    pub async fn watch_connection(&self) -> Result<PoolConnection<Postgres>> {
        Ok(self.watch.acquire().await?)
    }

    pub fn session_store(&self) -> SessionStore {
        let store = SessionStore::new(self.general.clone()).with_schema_name("public");
        store.and_then(|store| store.with_table_name("sessions")).expect("valid names")
    }

    pub async fn commit(tx: Transaction<'_, Postgres>) -> Result<()> {
        Ok(tx.commit().await?)
    }
}

fn pool(options: PgConnectOptions, size: u32) -> PgPool {
    PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(Duration::from_secs(2))
        // A connection in constant use was checked as it came back to the pool.
        .test_before_acquire(false)
        .before_acquire(|connection, meta| {
            Box::pin(async move {
                if meta.idle_for > Duration::from_millis(200) {
                    connection.ping().await?;
                }
                Ok(true)
            })
        })
        .connect_lazy_with(options)
}
