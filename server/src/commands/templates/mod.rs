//! `tidings templates`: keeping a folder and a server in step. Neither side's change is replaced
//! unless that is asked for.

mod files;
mod remote;

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use domain::template::{Snippet, field_of};
use serde_json::{Value, json};

use self::{
    files::{Base, Folder, Item, Items},
    remote::{Problem, Remote, Stored},
};
use crate::cli::{TemplatesOptions, TemplatesVerb};

struct Sides {
    folder: Folder,
    remote: Remote,
    here: Items,
    there: BTreeMap<String, Stored>,
    bases: BTreeMap<String, Base>,
}

pub async fn run(verb: TemplatesVerb, options: TemplatesOptions) -> Result<()> {
    let (folder, remote) = (Folder(options.folder), Remote::new(&options.url, options.key)?);
    let is_first_pull = matches!(verb, TemplatesVerb::Pull) && !folder.0.exists();
    let here = if is_first_pull { Items::new() } else { folder.read()? };
    let mut sides =
        Sides { bases: folder.read_bases()?, there: remote.read().await?, here, folder, remote };
    match verb {
        TemplatesVerb::Pull => sides.pull(options.force),
        TemplatesVerb::Check => sides.check().await,
        TemplatesVerb::Push => sides.push(options.force, options.publish).await,
    }
}

impl Sides {
    /// Whether it has changed in the folder, and on the server, since they last agreed.
    fn changes(&self, name: &str) -> (bool, bool) {
        let (here, there, base) = (self.here.get(name), self.there.get(name), self.bases.get(name));
        if here == there.map(|stored| &stored.item) {
            return (false, false);
        }
        let differs = |item: &Item| base.is_none_or(|base| base.fingerprint != item.fingerprint());
        // Version 0 is the built-in layout, which nobody has changed.
        let is_changed_there = there
            .is_some_and(|stored| differs(&stored.item) && (stored.version > 0 || base.is_some()));
        (
            here.is_some_and(|item| there.is_none() || differs(item)),
            is_changed_there || here.is_none(),
        )
    }

    fn refuse_conflicts(&self, force: bool) -> Result<()> {
        let both: Vec<_> = self
            .here
            .keys()
            .filter(|name| self.changes(name) == (true, true))
            .map(String::as_str)
            .collect();
        ensure!(
            force || both.is_empty(),
            "changed both here and on the server, so nothing was done: {}. To merge, commit your files, \
             `pull --force` and compare. `push --force` puts yours in place of theirs.",
            both.join(", "),
        );
        Ok(())
    }

    fn pull(&mut self, force: bool) -> Result<()> {
        self.refuse_conflicts(force)?;
        for (name, stored) in &self.there {
            match self.changes(name) {
                (true, false) if !force => {
                    println!("{name}: kept, because it has changes that are not pushed");
                    continue;
                }
                (false, false) => {}
                _ => {
                    self.folder.write(name, &stored.item, self.here.get(name))?;
                    println!("{name}: version {}", stored.version);
                }
            }
            self.bases.insert(
                name.clone(),
                Base { version: stored.version, fingerprint: stored.item.fingerprint() },
            );
        }
        self.folder.write_bases(&self.bases)
    }

    fn snippets(&self) -> Vec<Snippet> {
        let snippet = |(name, item): (&String, &Item)| match item {
            Item::Snippet(kind, source) => Some(Snippet {
                kind: *kind,
                key: name.split_once('/')?.1.to_owned(),
                version: 0,
                source: source.clone(),
            }),
            Item::Template(_) => None,
        };
        self.here.iter().filter_map(snippet).collect()
    }

    async fn check(&self) -> Result<()> {
        let (snippets, mut problems) = (self.snippets(), std::collections::BTreeSet::new());
        for (name, item) in &self.here {
            let Item::Template(draft) = item else { continue };
            let mut note =
                |field: &str, detail: &str| problems.insert(self.folder.blame(name, field, detail));
            match self
                .remote
                .post("/v1/previews", json!({"template": draft, "snippets": snippets}))
                .await
            {
                // Without a sample, a render can fail only because of the stand-ins.
                Ok(_) if draft.sample.is_empty() => {}
                Ok(preview) => {
                    for message in preview["messages"].as_array().into_iter().flatten() {
                        let place = field_of(message["locale"].as_str().unwrap_or_default());
                        message["error"]
                            .as_str()
                            .map(|why| note("", &format!("with its sample, in {place}: {why}")));
                    }
                }
                Err(error) => drop(
                    error
                        .downcast::<Problem>()
                        .map(|problem| note(&problem.field, &problem.detail))?,
                ),
            }
        }
        if !problems.is_empty() {
            bail!("nothing was stored, because of:\n{}", Vec::from_iter(problems).join("\n"));
        }
        println!("Checked {}.", self.folder.0.display());
        Ok(())
    }

    async fn push(&mut self, force: bool, publish: bool) -> Result<()> {
        self.refuse_conflicts(force)?;
        self.check().await?;
        let mut pushed = Vec::new();
        for name in self.in_order_of_need() {
            let (stored, item) = (self.there.get(&name), &self.here[&name]);
            let (is_changed_here, is_changed_there) = self.changes(&name);
            let takes_a_pushed_snippet = !is_changed_there
                && stored
                    .is_some_and(|stored| stored.uses.iter().any(|used| pushed.contains(used)));
            let mut version = stored.map_or(0, |stored| stored.version);
            if is_changed_here || takes_a_pushed_snippet {
                let (path, mut body) = match (item, name.split_once('/')) {
                    (Item::Snippet(kind, source), key) => (
                        "/v1/snippets".to_owned(),
                        json!({"kind": kind, "key": key.unzip().1, "source": source}),
                    ),
                    (Item::Template(draft), _) => {
                        (format!("/v1/templates/{name}/versions"), json!(draft))
                    }
                };
                body["base_version"] = json!(version);
                let added = self.remote.post(&path, body).await.map_err(|error| {
                    error.context(self.folder.path_of(&name).display().to_string())
                })?;
                version += 1;
                report(&name, &format!("pushed as version {version}"), &added);
                self.bases.insert(name.clone(), Base { version, fingerprint: item.fingerprint() });
                self.folder.write_bases(&self.bases)?;
                pushed.push(name.clone());
            } else if is_changed_there {
                println!("{name}: left alone, because the server has a newer version; pull it");
                continue;
            }
            if publish
                && matches!(item, Item::Template(_))
                && stored.and_then(|stored| stored.published) != Some(version)
            {
                let published = self
                    .remote
                    .post(&format!("/v1/templates/{name}/publish"), json!({"version": version}))
                    .await?;
                report(&name, &format!("published version {version}"), &published);
            }
        }
        if pushed.is_empty() {
            println!("No new version was needed.");
        }
        Ok(())
    }

    /// Each layout and partial after those that it includes, and then the templates.
    fn in_order_of_need(&self) -> Vec<String> {
        let (mut waiting, mut ordered) = (self.snippets(), Vec::new());
        while !waiting.is_empty() {
            let includes = |one: &Snippet, other: &Snippet| {
                one != other
                    && ['"', '\'']
                        .iter()
                        .any(|quote| one.source.contains(&format!("{quote}{}{quote}", other.key)))
            };
            let next =
                waiting.iter().position(|one| !waiting.iter().any(|other| includes(one, other)));
            let Snippet { kind, key, .. } = waiting.remove(next.unwrap_or_default());
            ordered.push(format!("{kind}/{key}"));
        }
        ordered.extend(self.here.keys().filter(|name| !name.contains('/')).cloned());
        ordered
    }
}

fn report(name: &str, news: &str, answer: &Value) {
    println!("{name}: {news}");
    for warning in answer["warnings"].as_array().into_iter().flatten() {
        println!("{name}: warning: {}", warning["detail"].as_str().unwrap_or_default());
    }
}
