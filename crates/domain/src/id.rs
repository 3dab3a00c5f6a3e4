//! Typed identifiers. Public ones are UUIDv7s behind a prefix, so they sort by age.

use std::{fmt, str::FromStr};

use uuid::Uuid;

use crate::{Time, time::HOUR};

macro_rules! public_ids {
    ($($(#[$meta:meta])* $name:ident = $prefix:literal;)*) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
        pub struct $name(pub Uuid);

        impl From<Uuid> for $name {
            fn from(uuid: Uuid) -> Self {
                Self(uuid)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{}", $prefix, self.0.simple())
            }
        }

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.strip_prefix($prefix)
                    .and_then(|hex| Uuid::try_parse(hex).ok())
                    .map(Self)
                    .ok_or(concat!("expected an id that starts with ", $prefix))
            }
        }

        json_string!($name, concat!($prefix, "01a2b3c4d5e67f008192a3b4c5d60000"));
    )*};
}

public_ids! {
    TenantId = "ten_";
    UserId = "usr_";
    KeyId = "key_";
    /// A provider account.
    AccountId = "prv_";
    NotificationId = "ntf_";
    /// Its notification's id plus an ordinal, so that finding a notification's deliveries needs
    /// no index of its own.
    DeliveryId = "dlv_";
    RequestId = "req_";
    RefusalId = "rfs_";
    /// One signed-in browser.
    SignInId = "sig_";
    LinkId = "lnk_";
    AuditId = "aud_";
    SuppressionId = "sup_";
    ImportId = "imp_";
    AlertId = "alr_";
    CampaignId = "cmp_";
    WebhookId = "whk_";
    WebhookMessageId = "msg_";
}

macro_rules! row_ids {
    ($($name:ident($number:ty);)*) => {$(
        /// Never shown to tenants; a number because the busiest tables repeat it.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
        pub struct $name(pub $number);

        impl From<$number> for $name {
            fn from(number: $number) -> Self {
                Self(number)
            }
        }
    )*};
}

row_ids! {
    EnvironmentId(i32);
    CategoryId(i32);
    TemplateId(i32);
    RecipientId(i64);
}

/// A fresh id of any public kind but a notification's or a delivery's.
pub fn new_id<Id: From<Uuid>>() -> Id {
    Uuid::now_v7().into()
}

/// Sorts before every id made at or after `time`, and after every earlier one.
pub fn first_id_at(time: Time) -> Uuid {
    Uuid::from_u128(u128::from(time.millis().max(0).unsigned_abs()) << 80)
}

/// When it was made, to the millisecond.
pub fn time_of(id: Uuid) -> Time {
    Time::from_micros(((id.as_u128() >> 80) as i64).saturating_mul(1000))
}

const ORDINAL_BITS: u128 = u16::MAX as u128;

impl NotificationId {
    pub fn generate() -> Self {
        Self(Uuid::from_u128(Uuid::now_v7().as_u128() & !ORDINAL_BITS))
    }

    /// The lowest and the highest id that its deliveries can have.
    pub fn deliveries(self) -> (DeliveryId, DeliveryId) {
        (self.delivery(0), self.delivery(u16::MAX))
    }

    pub fn delivery(self, ordinal: u16) -> DeliveryId {
        DeliveryId(Uuid::from_u128(self.0.as_u128() | u128::from(ordinal)))
    }
}

impl DeliveryId {
    /// Earlier than anything that happens to it, even by another machine's clock.
    pub fn made_after(self) -> Time {
        time_of(self.0) - HOUR
    }

    /// Another of the same notification's.
    pub fn offset(self, by: i16) -> Self {
        Self(Uuid::from_u128(self.0.as_u128().wrapping_add_signed(by.into())))
    }

    pub fn notification(self) -> NotificationId {
        NotificationId(Uuid::from_u128(self.0.as_u128() & !ORDINAL_BITS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delivery_leads_back_to_its_notification() {
        let (first, second) = (NotificationId::generate(), NotificationId::generate());
        assert_eq!(first.delivery(4000).notification(), first);
        assert!(first.delivery(u16::MAX) < second.delivery(0));
    }

    #[test]
    fn an_id_of_another_kind_does_not_parse() {
        let id = NotificationId::generate();
        assert_eq!(id.to_string().parse(), Ok(id));
        assert!(id.to_string().parse::<DeliveryId>().is_err());
    }
}
