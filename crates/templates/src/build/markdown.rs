//! Markdown to HTML, with a template's statements kept around what they repeat.

use pulldown_cmark::{Options, Parser, html::push_html};

use super::mask::{Masks, mask_of, masks_in};

/// `text` is masked.
pub fn to_html(text: &str, masks: &Masks<'_>) -> String {
    let is_statement = |line: &str| {
        let spelled: String = masks.statements(line).into_iter().map(mask_of).collect();
        !spelled.is_empty() && spelled == line.replace([' ', '\t'], "")
    };
    let (lines, mut markdown, mut stand_ins) =
        (text.lines().collect::<Vec<_>>(), String::new(), Vec::new());
    for block in lines.chunk_by(|one, other| one.trim().is_empty() == other.trim().is_empty()) {
        let (statements, content): (Vec<&str>, Vec<&str>) =
            block.iter().partition(|line| is_statement(line));
        let is_closed = statements
            .iter()
            .flat_map(|line| masks_in(line))
            .map(|index| nesting(masks.inside(index)))
            .sum::<i32>()
            == 0;
        let is_table = is_closed && block[0].starts_with('|');
        let marker = content
            .first()
            .and_then(|line| list_marker(line))
            .filter(|_| is_closed && content.iter().all(|line| list_marker(line).is_some()));
        for line in block {
            // On a line of its own, a statement would end the table or the list. So it poses as a row.
            markdown += &match (is_statement(line), marker) {
                (false, _) => format!("{line}\n"),
                (true, _) if is_table => {
                    stand_ins.push((line.trim(), "<tr", "</tr>"));
                    format!("| {} |\n", line.trim())
                }
                (true, Some(marker)) => {
                    stand_ins.push((line.trim(), "<li", "</li>"));
                    format!("{marker}{}\n", line.trim())
                }
                (true, None) => {
                    masks_in(line).map(|index| format!("<!--{}-->\n", mask_of(index))).collect()
                }
            };
        }
    }
    let mut html = String::new();
    push_html(
        &mut html,
        Parser::new_ext(&markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH),
    );
    let (mut kept, mut rest) = (String::new(), &*html);
    for (line, open, close) in stand_ins {
        let Some((before, after)) = rest.split_once(line) else { continue };
        let Some((start, (_, after))) = before.rfind(open).zip(after.split_once(close)) else {
            continue;
        };
        kept.extend([&before[..start], line]);
        rest = after;
    }
    (kept + rest).replace(" title=\"button\"", " class=\"button\"")
}

fn nesting(statement: &str) -> i32 {
    match statement.split_whitespace().next() {
        Some("if" | "for") => 1,
        Some("endif" | "endfor") => -1,
        _ => 0,
    }
}

fn list_marker(line: &str) -> Option<&str> {
    let marker = line.split_inclusive(' ').next()?;
    let is_number = marker.strip_suffix(". ").is_some_and(|digits| digits.parse::<u32>().is_ok());
    (is_number || matches!(marker, "- " | "* " | "+ ")).then_some(marker)
}
