//! Builds what the browser downloads, for the binary to embed: the stylesheet, and the islands as
//! WebAssembly.

use std::{
    env, fs,
    hash::{DefaultHasher, Hasher},
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use flate2::{Compression, write::GzEncoder};
use wasm_bindgen_cli_support::Bindgen;

const WASM: &str = "wasm32-unknown-unknown";
const STYLES: [&str; 8] =
    ["tokens", "base", "frame", "components", "charts", "center", "editor", "reference"];

fn main() -> Result<()> {
    for watched in ["assets", "../style", "../crates/islands", "../Cargo.lock"] {
        println!("cargo::rerun-if-changed={watched}");
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut bindgen = Bindgen::new();
    bindgen.input_path(build_islands(&out)?).out_name("islands").web(true)?;
    bindgen.typescript(false).remove_name_section(true).generate(&out)?;
    let styles = STYLES.map(|name| fs::read_to_string(format!("../style/{name}.css")));
    fs::write(out.join("style.css"), styles.into_iter().collect::<Result<String, _>>()?)?;
    for name in ["start.js", "icon.svg"] {
        fs::copy(Path::new("assets").join(name), out.join(name))?;
    }

    let widget_style = format!("`{}`", fs::read_to_string("../style/inbox.css")?);
    fs::write(
        out.join("inbox.js"),
        fs::read_to_string("assets/inbox.js")?.replace("\"inbox.css\"", &widget_style),
    )?;

    let mut version = DefaultHasher::new();
    for name in ["islands.js", "islands_bg.wasm", "style.css", "start.js", "icon.svg", "inbox.js"] {
        let bytes = fs::read(out.join(name))?;
        version.write(&bytes);
        let mut packed = GzEncoder::new(Vec::new(), Compression::best());
        packed.write_all(&bytes)?;
        fs::write(out.join(format!("{name}.gz")), packed.finish()?)?;
    }
    println!("cargo::rustc-env=ASSETS_VERSION={:016x}", version.finish());
    Ok(())
}

fn build_islands(out: &Path) -> Result<PathBuf> {
    // Beside the profiles' folders, so that checks, tests and releases share one build.
    let target =
        out.ancestors().nth(4).context("OUT_DIR is inside a target folder")?.join("islands");
    let built = Command::new(env::var("CARGO")?)
        .args(["rustc", "--package", "tidings-islands", "--lib", "--crate-type", "cdylib"])
        .args(["--features", "hydrate", "--profile", "islands", "--target", WASM, "--target-dir"])
        .arg(&target)
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    ensure!(built.success(), "the islands did not build; has `rustup target add {WASM}` been run?");
    Ok(target.join(WASM).join("islands/tidings_islands.wasm"))
}
