//! How many segments an SMS is charged for.

const ACCENTED: &str = "¡£¤¥§¿ÄÅÆÇÉÑÖØÜßàäåæèéìñòöøùüΓΔΘΛΞΠΣΦΨΩ\r\n";
const ESCAPED: &str = "\u{c}^{}\\[]~|€";

fn septets(letter: char) -> Option<usize> {
    match letter {
        _ if ESCAPED.contains(letter) => Some(2),
        ' '..='~' if letter != '`' => Some(1),
        _ => ACCENTED.contains(letter).then_some(1),
    }
}

pub fn fits_gsm(text: &str) -> bool {
    text.chars().all(|letter| septets(letter).is_some())
}

pub fn count(text: &str) -> usize {
    let (widths, alone, linked): (Vec<_>, _, _) = match text.chars().map(septets).collect() {
        Some(widths) => (widths, 160, 153),
        None => (text.chars().map(char::len_utf16).collect(), 70, 67),
    };
    if widths.iter().sum::<usize>() <= alone {
        return 1;
    }
    let (mut segments, mut room) = (0, 0);
    for width in widths {
        if width > room {
            (segments, room) = (segments + 1, linked);
        }
        room -= width;
    }
    segments
}
