//! The words of Tidings and the rules that need no I/O.

#[macro_use]
mod macros;

pub mod address;
pub mod alert;
pub mod attachment;
pub mod campaign;
pub mod caps;
pub mod cascade;
pub mod consent;
pub mod content;
pub mod course;
pub mod delivery;
pub mod digest;
pub mod figures;
pub mod fit;
pub mod histogram;
pub mod id;
pub mod input;
pub mod lane;
pub mod member;
pub mod money;
pub mod outcome;
pub mod permission;
pub mod policy;
pub mod quiet;
pub mod quota;
pub mod receipt;
pub mod recipient;
pub mod routing;
pub mod segment;
pub mod send;
pub mod suppression;
pub mod template;
pub mod tenant;
pub mod time;
pub mod webhook;
pub mod wording;

pub use content::{Channel, Content, Message};
pub use delivery::{Reason, Status};
pub use id::*;
pub use input::Invalid;
pub use lane::{Lane, Priority, Queue};
pub use member::Role;
pub use money::Money;
pub use permission::Permission;
pub use tenant::{Category, Class, Mode};
pub use time::{Span, Time};
