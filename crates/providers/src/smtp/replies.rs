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

/// Whether an enhanced status code says that the address will never work.
pub fn is_dead_mailbox(enhanced: &str) -> bool {
    matches!(enhanced, "5.1.1" | "5.1.2" | "5.1.3" | "5.1.6" | "5.1.10" | "5.2.1")
}

/// `text` follows the code, and may begin with an enhanced one such as `5.1.1`. `bad_sender` is
/// what a refusal of the sender means for this message.
pub fn classify(step: Step, code: u16, text: &str, bad_sender: Outcome) -> Outcome {
    let enhanced = text.split_whitespace().next().unwrap_or_default();
    if code < 500 {
        let text = text.to_ascii_lowercase();
        let mut words = text.split(|letter: char| !letter.is_ascii_alphabetic());
        return match step {
            _ if words.any(|word| word == "rate" || word.starts_with("throttl")) => {
                Outcome::Throttled
            }
            Step::Connect => Outcome::Unreachable,
            _ => Outcome::Retry,
        };
    }
    match (step, code, enhanced) {
        (Step::Connect, ..) | (Step::Mail, 530 | 535, _) | (Step::Mail, _, "5.7.8") => {
            Outcome::AccountProblem
        }
        // Some servers hold back a demand for authentication until there is a recipient.
        (Step::Recipient, 530 | 535, _) => Outcome::AccountProblem,
        (Step::Mail, ..) | (_, _, "5.1.7" | "5.1.8") => bad_sender,
        _ if is_dead_mailbox(enhanced) => Outcome::BadAddress,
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
            (Step::Connect, 421, "4.3.2 shutting down", Outcome::Unreachable),
        ] {
            assert_eq!(
                classify(step, code, text, Outcome::AccountProblem),
                expected,
                "{code} {text}"
            );
        }
    }
}
