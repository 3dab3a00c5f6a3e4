//! The people who run a tenant.

use crate::{Invalid, Permission};

const PASSWORD_LENGTH: std::ops::RangeInclusive<usize> = 10..=256;

words! {
    /// From the most trusted to the least.
    Role as "role" { Owner, Admin, Developer, Viewer }
}

impl Role {
    /// What it may change. Every member may look at everything but secrets and the audit log.
    pub fn permissions(self) -> &'static [Permission] {
        use Permission::{Campaigns, Keys, Log, Recipients, Send, Templates, Webhooks};
        match self {
            Self::Owner | Self::Admin => Permission::ALL,
            // Not providers: whoever sets one can read every message, login codes included.
            Self::Developer => &[Send, Log, Recipients, Campaigns, Templates, Keys, Webhooks],
            Self::Viewer => &[Log],
        }
    }

    /// Whether it may give `other` to someone, or change or remove someone who has it.
    pub fn manages(self, other: Self) -> bool {
        self <= Self::Admin && self <= other
    }
}

words! {
    /// What following an emailed link does.
    Purpose as "link_purpose" { SignUp, Password, Invitation }
}

pub fn check_password(field: &str, password: &str, email: &str) -> Result<(), Invalid> {
    if !PASSWORD_LENGTH.contains(&password.chars().count()) {
        return Err(Invalid::new(field, "Use 10 to 256 characters."));
    }
    let variety = password.chars().collect::<std::collections::HashSet<_>>().len();
    if variety < 4 || password.eq_ignore_ascii_case(email) {
        return Err(Invalid::new(field, "That is too easy to guess. Try a few unrelated words."));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nobody_can_give_a_role_that_does_more_than_their_own() {
        for (giver, given) in Role::ALL.iter().flat_map(|a| Role::ALL.iter().map(move |b| (a, b))) {
            let within = given.permissions().iter().all(|p| giver.permissions().contains(p));
            assert!(!giver.manages(*given) || within);
        }
        assert!(Role::Admin.manages(Role::Admin) && !Role::Admin.manages(Role::Owner));
        assert!(!Role::Developer.manages(Role::Viewer));
    }
}
