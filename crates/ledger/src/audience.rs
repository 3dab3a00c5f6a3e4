//! The people who pass a segment's test. All of a tenant's text is bound, and none is written into SQL.

use domain::{
    CampaignId, Channel, RecipientId, Time,
    address::Platform,
    caps::Tally,
    consent::Preferences,
    recipient::{Kind, Profile},
    segment::{Comparison, Test},
};
use sqlx::{Postgres, QueryBuilder, Row, postgres::PgRow, types::Json};

use crate::{
    Connection, Result, Scope,
    devices::Device,
    recipients::{Identity, Recipient},
};

/// The people of one row of `campaign_chunks`.
pub const CHUNK: i32 = 2000;

type Query = QueryBuilder<Postgres>;

fn push_test(query: &mut Query, test: &Test) {
    query.push("(");
    match test {
        Test::All(tests) | Test::Any(tests) => {
            let (empty, between) =
                if matches!(test, Test::All(_)) { ("true", " and ") } else { ("false", " or ") };
            query.push(empty);
            tests.iter().for_each(|test| push_test(query.push(between), test));
        }
        Test::Not(test) => {
            push_test(query, test);
            query.push(" is not true");
        }
        Test::Attribute(name, comparison) => push_comparison(query, name, comparison),
        Test::Locale(tag) => {
            query.push("starts_with(locale || '-', ").push_bind(format!("{tag}-")).push(")");
        }
        Test::Topic(key) => {
            query.push("preferences -> 'topics' ? ").push_bind(key.clone());
        }
        Test::Reachable(channel) => {
            query.push(match channel {
                Channel::Email => "email is not null",
                Channel::Sms => "phone is not null",
                Channel::Push => "exists (select from devices where recipient_id = r.id)",
                Channel::InApp => "true",
            });
            query.push(format_args!(
                " and preferences -> 'channels' -> '{channel}' is distinct from 'false'"
            ));
        }
    }
    query.push(")");
}

fn push_comparison(query: &mut Query, name: &str, comparison: &Comparison) {
    fn value<'a>(query: &'a mut Query, name: &str) -> &'a mut Query {
        query.push("(attributes ->> ").push_bind(name.to_owned()).push(")")
    }
    let sign = |is_greater: &bool| if *is_greater { " > " } else { " < " };
    match comparison {
        Comparison::IsSet => value(query, name).push(" is not null"),
        Comparison::Is(text) => value(query, name).push(" = ").push_bind(text.clone()),
        Comparison::Contains(text) => value(query.push("strpos(lower"), name)
            .push(", lower(")
            .push_bind(text.clone())
            .push(")) > 0"),
        Comparison::Number { is_greater, than } => {
            value(query.push("case when "), name)
                .push(r" ~ '^-?[0-9]{1,30}(\.[0-9]{1,30})?$' then ");
            value(query, name).push("::float8 end").push(sign(is_greater)).push_bind(*than)
        }
        Comparison::Text { is_greater, than } => value(query, name)
            .push(r#" collate "C""#)
            .push(sign(is_greater))
            .push_bind(than.clone()),
    };
}

/// Ends a query on `recipients r` with its conditions.
fn push_where<'a>(query: &'a mut Query, scope: Scope, test: &Test) -> &'a mut Query {
    query.push(" where r.kind = 'known' and r.environment_id = ").push_bind(scope.environment);
    push_test(query.push(" and "), test);
    query
}

/// For the rest of a transaction that reads everyone.
async fn allow_long_scans(db: &mut Connection) -> Result<()> {
    let settings = "set local statement_timeout = '10min'; set local cursor_tuple_fraction = 1;
                    set local work_mem = '64MB'; set local max_parallel_workers_per_gather = 0";
    Ok(sqlx::raw_sql(settings).execute(db).await.map(drop)?)
}

pub async fn count(db: &mut Connection, scope: Scope, test: &Test) -> Result<i64> {
    let mut query = Query::new("select count(*) from recipients r");
    Ok(push_where(&mut query, scope, test)
        .build_query_scalar()
        .persistent(false)
        .fetch_one(db)
        .await?)
}

/// Whichever are found first.
pub async fn sample(
    db: &mut Connection,
    scope: Scope,
    test: &Test,
    most: i64,
) -> Result<Vec<RecipientId>> {
    let mut query = Query::new("select id from recipients r");
    push_where(&mut query, scope, test).push(" limit ").push_bind(most);
    Ok(query.build_query_scalar().persistent(false).fetch_all(db).await?)
}

/// Someone with only what decides whether they may be told. Their devices have no tokens.
pub type Member = (Recipient, Vec<Device>);

/// Prepares [`next_members`] in this transaction.
pub async fn open(
    db: &mut Connection,
    scope: Scope,
    test: &Test,
    channels: &[Channel],
) -> Result<()> {
    allow_long_scans(db).await?;
    let mut query = Query::new(
        "declare audience no scroll cursor for
         select handle, email, phone, time_zone, nullif(preferred_channels, '{}'), preferences, tally, ",
    );
    if channels.contains(&Channel::Push) {
        query.push("platforms from recipients r left join (
            select recipient_id, array_agg(platform) as platforms from devices where environment_id = ");
        query.push_bind(scope.environment).push(" group by 1) d on d.recipient_id = r.id");
    } else {
        query.push("null::text[] from recipients r");
    }
    push_where(&mut query, scope, test).build().persistent(false).execute(db).await?;
    Ok(())
}

/// None once all have been read.
pub async fn next_members(db: &mut Connection, scope: Scope) -> Result<Vec<Member>> {
    // The cursor fixes the types, and checking them for each value takes as long as reading it.
    let member = |row: PgRow| {
        let identity = Identity {
            environment: scope.environment,
            handle: row.try_get_unchecked(0)?,
            kind: Kind::Known,
        };
        let person = Recipient {
            profile: Profile {
                email: row.try_get_unchecked(1)?,
                phone: row.try_get_unchecked(2)?,
                time_zone: row.try_get_unchecked(3)?,
                preferred_channels: row.try_get_unchecked::<Option<_>, _>(4)?.unwrap_or_default(),
                ..Profile::default()
            },
            preferences: row
                .try_get_unchecked::<Option<Json<Preferences>>, _>(5)?
                .unwrap_or_default()
                .0,
            tally: Tally::from_bytes(row.try_get_unchecked::<Option<_>, _>(6)?.unwrap_or_default()),
            ..Recipient::new(identity)
        };
        let platforms: Option<Vec<Platform>> = row.try_get_unchecked(7)?;
        let device = |platform| Device {
            platform,
            token: String::new(),
            keys: None,
            registered_at: Time::EPOCH,
        };
        Ok((person, platforms.into_iter().flatten().map(device).collect()))
    };
    Ok(sqlx::query("fetch 5000 from audience").try_map(member).fetch_all(db).await?)
}

/// The zones that they are in. Empty text stands for those who have none.
pub async fn zones(db: &mut Connection, scope: Scope, test: &Test) -> Result<Vec<String>> {
    allow_long_scans(db).await?;
    let mut query = Query::new("select distinct coalesce(time_zone, '') from recipients r");
    Ok(push_where(&mut query, scope, test)
        .build_query_scalar()
        .persistent(false)
        .fetch_all(db)
        .await?)
}

/// Stores them as a campaign's chunks, once for each channel, and says how many they are. Each is
/// due at their zone's time, or else at `otherwise`.
pub async fn gather(
    db: &mut Connection,
    scope: Scope,
    test: &Test,
    (campaign, channels): (CampaignId, &[Channel]),
    (by_zone, otherwise): (Vec<(String, Time)>, Time),
) -> Result<i64> {
    allow_long_scans(db).await?;
    let by_zone: std::collections::BTreeMap<_, _> = by_zone.into_iter().collect();
    let mut query = Query::new("with member as (select id, coalesce((");
    query
        .push_bind(Json(by_zone))
        .push(" ->> coalesce(time_zone, ''))::timestamptz, ")
        .push_bind(otherwise);
    push_where(query.push(") as due_at from recipients r"), scope, test).push(format_args!(
        "), chunk as (
             select due_at, number, array_agg(id) as people from (
                 select *, (row_number() over (partition by due_at order by id) - 1) / {CHUNK} as number from member
             ) numbered group by 1, 2
         ), stored as (
             insert into campaign_chunks (campaign_id, channel, due_at, number, size, people) select "
    ));
    query
        .push_bind(campaign)
        .push(", channel, due_at, number, cardinality(people), people from chunk, unnest(");
    query
        .push_bind(channels.to_vec())
        .push(") channel) select coalesce(sum(cardinality(people)), 0) from chunk");
    Ok(query.build_query_scalar().persistent(false).fetch_one(db).await?)
}
