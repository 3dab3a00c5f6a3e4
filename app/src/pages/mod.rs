//! The pages, and the table of their routes.

mod account;
mod audit;
mod delivery;
mod entry;
mod home;
mod keys;
mod log;
mod provider_form;
mod providers;
mod sandbox;
mod send;
mod team;
mod totp;

use std::sync::Arc;

use axum::{
    http::Method,
    routing::{MethodFilter, MethodRouter, on},
};
use service::Service;

pub struct Route {
    pub method: Method,
    pub path: String,
    pub handler: MethodRouter<Arc<Service>>,
}

macro_rules! routes {
    ($base:literal: $($method:ident $path:literal => $handler:path,)*) => {
        [$(Route {
            method: Method::$method,
            path: concat!($base, $path).to_owned(),
            handler: on(MethodFilter::$method, $handler),
        }),*]
    };
}

pub fn routes() -> Vec<Route> {
    let outside = routes! { "":
        GET "/" => entry::start,
        GET "/sign-in" => entry::sign_in_page,
        POST "/sign-in" => entry::sign_in,
        GET "/sign-in/code" => entry::code_page,
        POST "/sign-in/code" => entry::give_code,
        GET "/sign-up" => entry::sign_up_page,
        POST "/sign-up" => entry::sign_up,
        GET "/forgot-password" => entry::forgot_page,
        POST "/forgot-password" => entry::forgot,
        GET "/link/{token}" => entry::link_page,
        POST "/link/{token}" => entry::follow_link,
        GET "/organisations" => entry::organisation_page,
        POST "/organisations" => entry::add_organisation,
        POST "/sign-out" => entry::sign_out,
    };
    let inside = routes! { "/t/{tenant}/{mode}":
        GET "" => home::show,
        GET "/log" => log::deliveries,
        GET "/log/refused" => log::refusals,
        GET "/deliveries/{id}" => delivery::show,
        GET "/deliveries/{id}/html" => delivery::html_part,
        POST "/deliveries/{id}/retry" => delivery::retry,
        POST "/deliveries/{id}/cancel" => delivery::cancel,
        GET "/send" => send::new,
        POST "/send" => send::send,
        GET "/sandbox" => sandbox::show,
        GET "/providers" => providers::list,
        GET "/providers/new/{id}" => providers::new,
        POST "/providers/new/{id}" => providers::add,
        GET "/providers/{id}" => providers::edit,
        POST "/providers/{id}" => providers::save,
        POST "/providers/{id}/test" => providers::test,
        POST "/providers/{id}/enable" => providers::enable,
        POST "/providers/{id}/disable" => providers::disable,
        GET "/keys" => keys::list,
        GET "/keys/new" => keys::new,
        POST "/keys/new" => keys::create,
        POST "/keys/{id}/roll" => keys::roll,
        POST "/keys/{id}/revoke" => keys::revoke,
        GET "/team" => team::list,
        POST "/team" => team::invite,
        POST "/team/{id}/role" => team::change_role,
        POST "/team/{id}/remove" => team::remove,
        POST "/invitations/{id}/withdraw" => team::withdraw,
        GET "/audit" => audit::list,
        GET "/account" => account::show,
        POST "/account" => account::change_password,
        POST "/account/devices/{id}/sign-out" => account::sign_out_device,
        GET "/account/totp" => totp::show,
        POST "/account/totp" => totp::submit,
        POST "/account/totp/begin" => totp::begin,
    };
    outside.into_iter().chain(inside).collect()
}
