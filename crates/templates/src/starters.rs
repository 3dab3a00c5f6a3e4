//! What a tenant starts from.

use domain::template::{Draft, Snippet, SnippetKind, tidy};

/// Holds until the tenant saves a layout with its key.
pub fn default_layout() -> Snippet {
    let source = tidy(include_str!("../starters/layout.html"));
    Snippet { kind: SnippetKind::Layout, key: "default".to_owned(), version: 0, source }
}

macro_rules! starters {
    ($($key:literal),*) => {
        [$((
            $key,
            include_str!(concat!("../starters/", $key, ".json")),
            include_str!(concat!("../starters/", $key, ".md")),
        )),*]
    };
}

/// Each with its key.
pub fn starters() -> Vec<(&'static str, Draft)> {
    let read = |(key, rest, markdown)| {
        let mut draft: Draft = serde_json::from_str(rest).expect("a tested file");
        draft.content.email.get_or_insert_default().markdown = Some(tidy(markdown));
        (key, draft)
    };
    starters!("login-code", "order-shipped", "newsletter").map(read).into()
}
