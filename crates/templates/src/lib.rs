//! Compiles and renders templates that tenants wrote, within limits on work, memory and stack.

mod context;
mod limits;
mod metering;
mod template;

pub use context::{Context, Data};
pub use template::{RenderError, Template};
