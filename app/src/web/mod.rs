//! What stands between HTTP and a page.

pub mod assets;
mod client;
mod failure;
mod files;
mod form;
mod page;
pub mod security;
mod visit;

use axum::response::Response;

pub use self::{
    failure::Failure,
    files::{download, uploaded},
    form::Form,
    page::{Page, base_path, zone},
    visit::{Visit, redirect},
};

pub type Reply = Result<Response, Failure>;
