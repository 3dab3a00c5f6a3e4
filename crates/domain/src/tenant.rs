//! A tenant's environments and categories.

use serde::Serialize;
use utoipa::ToSchema;

use crate::{CategoryId, Priority, Span, time::MINUTE};

words! {
    /// Which of a tenant's two environments. `test` reaches only the sandbox.
    Mode as "mode" { Live, Test }
}

words! {
    Class as "class" { Transactional, Informational, Promotional }
}

impl Class {
    pub fn priority(self) -> Priority {
        match self {
            Self::Transactional => Priority::URGENT,
            Self::Informational => Priority::NORMAL,
            Self::Promotional => Priority::BULK,
        }
    }

    /// The class, and so the starting category, of inline content that names none.
    pub fn for_priority(priority: Option<Priority>) -> Self {
        let named = |class: &&Self| Some(class.priority()) == priority;
        *Self::ALL.iter().find(named).unwrap_or(&Self::Informational)
    }
}

/// What a person can say yes or no to.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Category {
    #[serde(skip)]
    pub id: CategoryId,
    pub key: String,
    pub name: String,
    pub class: Class,
    pub required: bool,
    pub sensitive: bool,
    pub expires_in: Option<Span>,
}

impl Category {
    /// The categories that every tenant starts with, before they have ids.
    pub fn starters() -> [Self; 4] {
        let plain = |class: Class, name: &str| Self {
            id: CategoryId(0),
            key: class.to_string(),
            name: name.to_owned(),
            class,
            required: false,
            sensitive: false,
            expires_in: None,
        };
        [
            Self {
                key: "security".to_owned(),
                required: true,
                sensitive: true,
                expires_in: Some(Span(30 * MINUTE)),
                ..plain(Class::Transactional, "Security")
            },
            plain(Class::Transactional, "Orders and account"),
            plain(Class::Informational, "Updates"),
            plain(Class::Promotional, "Offers"),
        ]
    }
}
