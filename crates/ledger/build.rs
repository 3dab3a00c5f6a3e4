fn main() {
    // `sqlx::migrate!` embeds the folder, but cannot ask to be rebuilt when a file is added.
    println!("cargo::rerun-if-changed=../../migrations");
}
