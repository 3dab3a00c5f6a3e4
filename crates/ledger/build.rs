fn main() {
    // `sqlx::migrate!` embeds the folder, but cannot ask to be rebuilt when a file is added.
    println!("cargo::rerun-if-changed=../../migrations");
    // Queries are checked against .sqlx/, so that building needs no database, whatever DATABASE_URL
    // says. Only scripts/prepare-sql, which refreshes it, sets this otherwise.
    println!("cargo::rerun-if-env-changed=SQLX_OFFLINE");
    if std::env::var_os("SQLX_OFFLINE").is_none() {
        println!("cargo::rustc-env=SQLX_OFFLINE=true");
    }
}
