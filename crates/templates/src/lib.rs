//! Builds and renders templates that tenants wrote, within limits on work, memory and stack.
//!
//! Saving a version [builds](build) it: partials, Markdown, MJML, the layout and CSS are all turned
//! into plain Jinja, once. Sending only renders that.

mod build;
mod context;
mod engine;
mod filters;
mod limits;
mod metering;
mod starters;
mod template;

pub use build::{Built, build, check_snippet};
pub use context::{Context, Data};
pub use starters::{default_layout, starters};
pub use template::{RenderError, Template};
