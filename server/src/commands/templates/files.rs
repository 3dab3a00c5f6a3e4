//! Templates as plain files. `docs/templates.md` shows the layout.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail};
use domain::{
    Channel, Content, input,
    template::{Draft, SnippetKind, check_key, tidy},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const SETTINGS: &str = "template.json";
const SAMPLE: &str = "sample.json";
const VERSIONS: &str = "versions.json";

/// A template, a layout or a partial.
#[derive(Clone, PartialEq, Serialize)]
pub enum Item {
    Template(Box<Draft>),
    Snippet(SnippetKind, String),
}

/// By name: a template's key, or `layout/KEY` or `partial/KEY`.
pub type Items = BTreeMap<String, Item>;

/// What an item was when the folder last agreed with the server.
#[derive(Serialize, Deserialize)]
pub struct Base {
    pub version: i32,
    pub fingerprint: String,
}

impl Item {
    pub fn fingerprint(&self) -> String {
        domain::send::key_digest(&json!(self).to_string()).simple().to_string()
    }
}

fn file_name(channel: Channel, part: &str) -> String {
    match part {
        "markdown" => format!("{channel}.md"),
        "html" | "mjml" => format!("{channel}.{part}"),
        "text" => format!("{channel}.txt"),
        _ => format!("{channel}.{part}.txt"),
    }
}

fn parts() -> impl Iterator<Item = (Channel, &'static str)> {
    Channel::ALL
        .iter()
        .flat_map(|&channel| channel.parts().iter().map(move |&part| (channel, part)))
}

fn read_text(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path)
        .with_context(|| format!("{}: cannot read it as UTF-8 text", path.display()))?;
    Ok(tidy(&text))
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    input::parse(read_text(path)?.as_bytes()).map_err(|invalid| {
        anyhow!("{}: {}", path.display(), invalid.to_string().trim_start_matches(": "))
    })
}

/// By name, without hidden files and editors' backups.
fn entries(folder: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let mut entries = BTreeMap::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?
    {
        let (path, name) =
            entry.map(|entry| (entry.path(), entry.file_name().to_string_lossy().into_owned()))?;
        if !name.starts_with('.') && !name.ends_with('~') {
            entries.insert(name, path);
        }
    }
    Ok(entries)
}

fn read_content(folder: &Path) -> Result<Content> {
    let mut found = Vec::new();
    for (name, path) in entries(folder)?.into_iter().filter(|(name, path)| {
        path.is_file() && ![SETTINGS, SAMPLE, "README.md"].contains(&&**name)
    }) {
        let Some((channel, part)) =
            parts().find(|&(channel, part)| file_name(channel, part) == name)
        else {
            bail!(
                "{}: this is not a template's file, such as email.md, email.subject.txt or sms.txt",
                path.display()
            );
        };
        found.push((channel, part, read_text(&path)?));
    }
    Ok(Content::from_parts(found))
}

pub struct Folder(pub PathBuf);

impl Folder {
    pub fn path_of(&self, name: &str) -> PathBuf {
        self.0.join(
            name.split_once('/')
                .map_or(name.to_owned(), |(kind, key)| format!("_{kind}s/{key}.html")),
        )
    }

    /// An error, after the file that its field, such as `locales.de.email.html`, is in.
    pub fn blame(&self, name: &str, field: &str, detail: &str) -> String {
        let (folder, path) = (self.path_of(name), field.split('.').collect::<Vec<_>>());
        let file = |channel: &str, part| {
            channel.parse().map_or(SETTINGS.to_owned(), |channel| file_name(channel, part))
        };
        let place = match path[..] {
            _ if let Some(snippet) = field.strip_prefix("snippets.") => self.path_of(snippet),
            ["content", channel, part] => folder.join(file(channel, part)),
            ["locales", locale, channel, part] => folder.join(locale).join(file(channel, part)),
            ["name" | "category" | "priority" | "syntax" | "default_locale"] | ["route", ..] => {
                return format!("{}: {field}: {detail}", folder.join(SETTINGS).display());
            }
            _ => folder,
        };
        format!("{}: {detail}", place.display())
    }

    pub fn read(&self) -> Result<Items> {
        let mut items = Items::new();
        for (name, folder) in entries(&self.0)?.into_iter().filter(|(_, path)| path.is_dir()) {
            let Some(&kind) = SnippetKind::ALL.iter().find(|kind| name == format!("_{kind}s"))
            else {
                items.insert(name.clone(), Item::Template(Box::new(self.read_template(&name)?)));
                continue;
            };
            for (file, path) in entries(&folder)? {
                let key = file
                    .strip_suffix(".html")
                    .with_context(|| format!("{}: its name has to end in .html", path.display()))?;
                items.insert(format!("{kind}/{key}"), Item::Snippet(kind, read_text(&path)?));
            }
        }
        Ok(items)
    }

    fn read_template(&self, key: &str) -> Result<Draft> {
        let folder = self.path_of(key);
        let mut settings: serde_json::Map<_, _> = read_json(&folder.join(SETTINGS))?;
        settings.insert("content".to_owned(), json!(read_content(&folder)?));
        let mut draft: Draft = input::parse(Value::from(settings).to_string().as_bytes())
            .map_err(|invalid| anyhow!("{}: {invalid}", folder.join(SETTINGS).display()))?;
        for (locale, path) in entries(&folder)?.into_iter().filter(|(_, path)| path.is_dir()) {
            draft.locales.insert(locale, read_content(&path)?);
        }
        if folder.join(SAMPLE).exists() {
            draft.sample = read_json(&folder.join(SAMPLE))?;
        }
        let checked = check_key(key).and_then(|()| draft.normalise());
        checked.map_err(|invalid| anyhow!(self.blame(key, &invalid.field, &invalid.detail)))?;
        Ok(draft)
    }

    /// `before` is what the folder has for it now. Those of its files that are no longer needed go.
    pub fn write(&self, name: &str, item: &Item, before: Option<&Item>) -> Result<()> {
        let files = self.files(name, item)?;
        for path in before
            .map(|before| self.files(name, before))
            .transpose()?
            .into_iter()
            .flat_map(BTreeMap::into_keys)
        {
            if !files.contains_key(&path) && path.exists() {
                fs::remove_file(&path)?;
            }
        }
        files.iter().try_for_each(|(path, text)| write_text(path, text))
    }

    fn files(&self, name: &str, item: &Item) -> Result<BTreeMap<PathBuf, String>> {
        // The names come from a server, and must not lead out of the folder.
        check_key(name.strip_prefix("layout/").or(name.strip_prefix("partial/")).unwrap_or(name))?;
        let path = self.path_of(name);
        let mut draft = match item {
            Item::Snippet(_, source) => return Ok([(path, source.clone())].into()),
            Item::Template(draft) => draft.clone(),
        };
        draft.normalise()?;
        let mut settings = json!(draft);
        let is_setting = |name: &String, value: &mut Value| {
            !value.is_null() && !["content", "locales", "sample"].contains(&&**name)
        };
        settings.as_object_mut().into_iter().for_each(|fields| fields.retain(is_setting));
        let mut files = BTreeMap::from([(path.join(SETTINGS), format!("{settings:#}"))]);
        files.extend(
            (!draft.sample.is_empty())
                .then(|| (path.join(SAMPLE), format!("{:#}", json!(draft.sample)))),
        );
        for (locale, content) in draft.contents() {
            files.extend(content.to_parts().into_iter().map(|(channel, part, text)| {
                (path.join(locale).join(file_name(channel, part)), text)
            }));
        }
        Ok(files)
    }

    pub fn read_bases(&self) -> Result<BTreeMap<String, Base>> {
        let path = self.0.join(VERSIONS);
        if path.exists() { read_json(&path) } else { Ok(BTreeMap::new()) }
    }

    pub fn write_bases(&self, bases: &BTreeMap<String, Base>) -> Result<()> {
        write_text(&self.0.join(VERSIONS), &format!("{:#}", json!(bases)))
    }
}

fn write_text(path: &Path, text: &str) -> Result<()> {
    let written = path
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, format!("{text}\n")));
    written.with_context(|| format!("cannot write {}", path.display()))
}
