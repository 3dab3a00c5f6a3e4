//! One test's database and Redis.

use std::{collections::BTreeMap, env, process::Output};

use domain::{RequestId, new_id};
use private_servers::{Folder, Server, start_redis};
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool};
use tempfile::TempDir;
use tokio::process::Command;

use super::{Api, Json, Process, Value, eventually};

pub struct World {
    /// For arranging locks and for checking what is stored. Tests act through the API.
    pub db: PgPool,
    pub settings: BTreeMap<&'static str, String>,
    redis: Server,
    folder: TempDir,
}

pub struct Tenant {
    pub id: String,
    pub owner: String,
    /// Its path.
    pub owner_link: String,
    pub live: Api,
    pub test: Api,
}

impl World {
    pub async fn new() -> Self {
        let server = env::var("THROWAWAY_POSTGRES").expect("run these tests with scripts/test");
        let name = new_id::<RequestId>().to_string();
        let mut postgres = PgConnection::connect(&server).await.unwrap();
        let create = sqlx::raw_sql(AssertSqlSafe(format!("create database {name}")));
        create.execute(&mut postgres).await.unwrap();
        let database_url = server.replace("/postgres?", &format!("/{name}?"));
        let folder = tempfile::tempdir().unwrap();
        let redis = start_redis(&Folder::open(folder.path()).unwrap()).await.unwrap();
        let settings = BTreeMap::from([
            ("DATABASE_URL", database_url.clone()),
            ("REDIS_URL", redis.url().to_owned()),
            ("TIDINGS_SECRET", "a secret that is only ever used in tests".to_owned()),
            ("TIDINGS_ALLOW_HOSTS", "127.0.0.1".to_owned()),
            ("TIDINGS_RETRY_DELAY", "50ms".to_owned()),
        ]);
        let world =
            Self { db: PgPool::connect_lazy(&database_url).unwrap(), settings, redis, folder };
        assert!(world.run(&["migrate"]).await.status.success());
        world
    }

    /// A world, a process that does everything, and a tenant.
    pub async fn running() -> (Self, Process, Tenant) {
        Self::new().await.and_start("up").await
    }

    pub async fn and_start(self, command: &str) -> (Self, Process, Tenant) {
        let process = self.start(command).await;
        let tenant = self.tenant(&process).await;
        (self, process, tenant)
    }

    /// Applies to processes started from now on.
    pub fn set(mut self, name: &'static str, value: &str) -> Self {
        self.settings.insert(name, value.to_owned());
        self
    }

    fn command(&self) -> Command {
        let mut command = Process::command(env!("CARGO_BIN_EXE_tidings"));
        command.envs(&self.settings).current_dir(&self.folder);
        command
    }

    pub async fn start(&self, command: &str) -> Process {
        Process::start(self.command().args(command.split(' '))).await
    }

    pub async fn run(&self, arguments: &[&str]) -> Output {
        self.command().args(arguments).output().await.unwrap()
    }

    pub async fn tenant(&self, server: &Process) -> Tenant {
        let owner = format!("{}@shop.test", new_id::<RequestId>());
        let output = self.run(&["tenant", "create", "Shop", "--owner", &owner]).await;
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let created: Value = serde_json::from_slice(&output.stdout).unwrap();
        let api = |key: &str| Api { url: server.url(), key: created[key].text().to_owned() };
        let owner_link =
            reqwest::Url::parse(created["owner_link"].text()).unwrap().path().to_owned();
        Tenant {
            id: created["id"].text().to_owned(),
            owner,
            owner_link,
            live: api("live_key"),
            test: api("test_key"),
        }
    }

    pub async fn redis<T: redis::FromRedisValue>(&self, words: &[&str]) -> T {
        let client = redis::Client::open(self.redis.url()).unwrap();
        let mut connection = client.get_multiplexed_async_connection().await.unwrap();
        redis::cmd(words[0]).arg(&words[1..]).query_async(&mut connection).await.unwrap()
    }

    pub async fn number(&self, sql: &'static str) -> i64 {
        sqlx::query_scalar(sql).fetch_one(&self.db).await.unwrap()
    }

    pub async fn expect_figures_added(&self) {
        let left =
            "select (select count(*) from rollup_deltas) + (select count(*) from figure_deltas)";
        eventually(0, async || self.number(left).await).await;
    }

    pub async fn expect_receipts_read(&self) {
        eventually(0, async || self.number("select count(*) from unread_receipts").await).await;
    }

    /// Waits until nothing is queued, and the totals, attempts and spending agree with the deliveries.
    pub async fn expect_settled(&self) {
        let unsettled = "select (select count(*) from waiting) + (select count(*) from leases)
            + (select count(*) from unread_receipts)
            + (select count(*) from (select sum(cost) from deliveries except select sum(cost) from attempts) a
               where exists (select from attempts))
            + ((select coalesce(sum(cost), 0) from deliveries) <> (select coalesce(sum(cost), 0) from spending))::int
            + (select count(*) from deliveries where status = 'queued')
            + (select count(*) from backlogs where queued <> 0)
            + (select count(*) from (
                   select from (select environment_id, status, 1 as count from deliveries
                                union all select environment_id, status, -count from stream_totals) sides
                   group by environment_id, status having sum(count) <> 0) differences)";
        eventually(0, async || self.number(unsettled).await).await;
    }
}
