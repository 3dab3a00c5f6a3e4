//! From an email as it is written to its HTML and text, both still masked.

use css_inline::CSSInliner;
use domain::{content::EmailContent, template::SnippetKind};
use mrml::prelude::parser::Error as MjmlError;

use super::{
    html::{self, check_size, prepare},
    markdown,
    mask::{Masks, mask_of, masks_in},
    plain::html_to_text,
};
use crate::engine::locate;

/// Keeps an inbox from filling its preview with the body's first words.
const FILLER: &str = "&#847;&zwnj;&nbsp;";

/// The error names the part at fault.
pub fn assemble(
    email: &mut EmailContent,
    masks: &mut Masks<'_>,
) -> Result<(), (&'static str, String)> {
    let (layout, preheader) = (email.layout.take(), email.preheader.take());
    let (part, body, usual_layout) =
        match (email.markdown.take(), email.mjml.take(), email.html.take()) {
            (Some(text), ..) => {
                ("markdown", prepare(&markdown::to_html(&text, masks), masks), Some("default"))
            }
            (_, Some(_), _) if layout.as_ref().is_some_and(|key| key != "none") => {
                return Err((
                    "layout",
                    "MJML is a whole email, and takes no layout. Share parts of it as partials."
                        .to_owned(),
                ));
            }
            (_, Some(mjml), _) => {
                ("mjml", prepare(&mjml, masks).and_then(|mjml| from_mjml(&mjml, masks)), None)
            }
            (_, _, Some(html)) => ("html", prepare(&html, masks), None),
            (None, None, None) => return Ok(()),
        };
    let mut page = body.map_err(|why| (part, why))?;
    if email.text.is_none() {
        let text = html_to_text(&page, |index| masks.is_statement(index));
        email.text = Some(masks.for_text(&text));
    }
    if let Some(key) = layout.as_deref().or(usual_layout).filter(|key| *key != "none") {
        page = in_layout(key, &page, masks).map_err(|why| ("layout", why))?;
    }
    if part != "mjml" && page.to_ascii_lowercase().contains("<style") {
        page = inline_css(&page, masks).map_err(|why| (part, why))?;
    }
    if let Some(preheader) = preheader {
        let style = "display:none;max-height:0;overflow:hidden;mso-hide:all";
        let hidden = format!(
            "<div style=\"{style}\">{}{}</div>",
            html_escape::encode_text(&preheader),
            FILLER.repeat(40)
        );
        page.insert_str(html::start_of_body(&page), &hidden);
    }
    email.html = Some(html::unwrap(&page));
    Ok(())
}

fn in_layout(key: &str, body: &str, masks: &mut Masks<'_>) -> Result<String, String> {
    let source =
        masks.snippet(SnippetKind::Layout, key).ok_or("There is no layout with this key.")?;
    let layout = masks.hide(source, Default::default()).and_then(|layout| prepare(&layout, masks));
    let layout = layout.map_err(|why| format!("In the layout “{key}”: {why}"))?;
    Ok(layout.replacen(&slot_in(&layout, masks)?, body, 1))
}

pub fn slot_in(layout: &str, masks: &Masks<'_>) -> Result<String, String> {
    let slots: Vec<_> =
        masks_in(layout).filter(|&index| masks.inside(index) == "content").collect();
    match slots[..] {
        [slot] => Ok(mask_of(slot)),
        _ => Err("A layout needs {{ content }} once, where the email's body goes.".to_owned()),
    }
}

/// A tool that moved or dropped a statement would change what the template does.
fn with_the_same_statements(
    before: &str,
    after: String,
    masks: &Masks<'_>,
) -> Result<String, String> {
    let (before, kept) = (masks.statements(before), masks.statements(&after));
    match before.iter().enumerate().find(|(place, index)| kept.get(*place) != Some(index)) {
        None if before.len() == kept.len() => Ok(after),
        first => {
            let statement = first
                .map(|(_, index)| index)
                .or(before.last())
                .map_or("", |&index| masks.inside(index));
            Err(format!(
                "`{statement:.80}` cannot stay in its place. Put it around whole elements, and outside CSS rules."
            ))
        }
    }
}

fn inline_css(page: &str, masks: &Masks<'_>) -> Result<String, String> {
    check_size(page)?;
    // What cannot be inlined, such as @media and :hover, stays in the head. Nothing is fetched.
    let options = CSSInliner::options().load_remote_stylesheets(false).keep_link_tags(true);
    let inlined = options.keep_at_rules(true).remove_inlined_selectors(true).build().inline(page);
    with_the_same_statements(
        page,
        inlined.map_err(|error| format!("Its CSS cannot be read: {error}."))?,
        masks,
    )
}

fn from_mjml(mjml: &str, masks: &Masks<'_>) -> Result<String, String> {
    check_size(mjml)?;
    let parsed = mrml::parse(mjml).map_err(|error| {
        let (offset, what) = match error {
            MjmlError::UnexpectedElement { position, .. } => {
                (position.start, "MJML has no such element here".to_owned())
            }
            MjmlError::UnexpectedToken { position, .. } => {
                (position.start, "MJML does not expect this here".to_owned())
            }
            MjmlError::MissingAttribute { position, name, .. } => {
                (position.start, format!("this needs the attribute {name}"))
            }
            MjmlError::InvalidAttribute { position, .. }
            | MjmlError::InvalidFormat { position, .. } => {
                (position.start, "this is not valid MJML".to_owned())
            }
            MjmlError::IncludeLoaderError { position, .. } => {
                (position.start, "share text with {% include \"key\" %}".to_owned())
            }
            MjmlError::ParserError { source, .. } => {
                return format!("This is not well-formed MJML: {source}.");
            }
            _ => (mjml.len(), "MJML is one whole <mjml> element, with every tag closed".to_owned()),
        };
        let before = masks.restore(&html::unwrap(mjml.get(..offset).unwrap_or_default()));
        locate(&before, before.len(), &what)
    })?;
    // Fonts would be fetched from a third party each time that the mail is opened.
    let options =
        mrml::prelude::render::RenderOptions { fonts: Default::default(), ..Default::default() };
    let page = parsed
        .element
        .render(&options)
        .map_err(|error| format!("This MJML cannot be rendered: {error}."))?;
    with_the_same_statements(mjml, page, masks)
}
