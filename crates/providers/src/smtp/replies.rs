//! What an SMTP server's refusal means.

use domain::outcome::Outcome;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// The greeting, TLS and authentication.
    Connect,
    Mail,
    Recipient,
    Data,
    /// The content and its final dot.
    Message,
}

/// `text` follows the code, and may begin with an enhanced one such as `5.1.1`.
pub fn classify(step: Step, code: u16, text: &str) -> Outcome {
    let enhanced = text.split_whitespace().next().unwrap_or_default();
    if code < 500 {
        let text = text.to_ascii_lowercase();
        let mut words = text.split(|letter: char| !letter.is_ascii_alphabetic());
        let about_rate = words.any(|word| word == "rate" || word.starts_with("throttl"));
        return if about_rate { Outcome::Throttled } else { Outcome::Retry };
    }
    match (step, code, enhanced) {
        (Step::Connect, ..) | (_, 530 | 535, _) | (_, _, "5.1.7" | "5.1.8" | "5.7.8") => {
            Outcome::AccountProblem
        }
        // Every message of the account has the same sender.
        (Step::Mail, ..) => Outcome::AccountProblem,
        (_, _, "5.1.1" | "5.1.2" | "5.1.3" | "5.1.6" | "5.1.10" | "5.2.1") => Outcome::BadAddress,
        (Step::Recipient, 552, "5.5.3") => Outcome::Retry,
        _ => Outcome::Rejected,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_dead_mailbox_condemns_the_address() {
        for (step, code, text, expected) in [
            (Step::Recipient, 550, "5.1.1 no such user", Outcome::BadAddress),
            (Step::Recipient, 552, "5.2.2 mailbox full", Outcome::Rejected),
            (Step::Recipient, 550, "relaying denied", Outcome::Rejected),
            (Step::Message, 554, "5.7.1 looks like spam", Outcome::Rejected),
            (Step::Message, 451, "4.3.0 cannot operate now", Outcome::Retry),
            (Step::Mail, 454, "Throttling failure: maximum rate exceeded", Outcome::Throttled),
            (Step::Mail, 550, "5.1.1 sender unknown", Outcome::AccountProblem),
            (Step::Connect, 535, "5.7.8 bad credentials", Outcome::AccountProblem),
        ] {
            assert_eq!(classify(step, code, text), expected, "{code} {text}");
        }
    }
}
