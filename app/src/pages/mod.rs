//! The pages, and the table of their routes.

mod account;
mod attention;
mod audit;
mod campaigns;
mod categories;
mod delivery;
mod dry_run;
mod entry;
mod home;
mod imports;
mod inbox;
mod keys;
mod log;
mod overview;
mod person;
mod person_form;
mod pickers;
mod provider_form;
mod provider_health;
mod providers;
mod recipients;
mod sandbox;
mod send;
mod settings;
mod suppressions;
mod team;
mod templates;
mod totp;
mod webhooks;

use std::sync::Arc;

use axum::{
    http::Method,
    routing::{MethodFilter, MethodRouter, on},
};
use service::Service;

use crate::{center, console};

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
        GET "/overview" => overview::show,
        GET "/overview/csv" => overview::csv,
        GET "/log" => log::deliveries,
        GET "/log/refused" => log::refusals,
        GET "/deliveries/{id}" => delivery::show,
        GET "/deliveries/{id}/html" => delivery::html_part,
        POST "/deliveries/{id}/retry" => delivery::retry,
        POST "/deliveries/{id}/cancel" => delivery::cancel,
        GET "/attention" => attention::show,
        POST "/attention/retry" => attention::retry,
        GET "/send" => send::new,
        POST "/send" => send::send,
        GET "/campaigns" => campaigns::list,
        GET "/new-campaign" => campaigns::form::new,
        POST "/new-campaign" => campaigns::form::add,
        GET "/campaigns/{id}" => campaigns::show,
        GET "/campaigns/{id}/edit" => campaigns::form::edit,
        POST "/campaigns/{id}/edit" => campaigns::form::save,
        POST "/campaigns/{id}/test" => campaigns::draft::test,
        POST "/campaigns/{id}/start" => campaigns::start,
        POST "/campaigns/{id}/pause" => campaigns::pause,
        POST "/campaigns/{id}/resume" => campaigns::resume,
        POST "/campaigns/{id}/cancel" => campaigns::cancel,
        GET "/segments" => campaigns::segments::list,
        GET "/new-segment" => campaigns::segments::new,
        POST "/new-segment" => campaigns::segments::add,
        GET "/segments/{id}" => campaigns::segments::edit,
        POST "/segments/{id}" => campaigns::segments::save,
        POST "/segments/{id}/delete" => campaigns::segments::delete,
        GET "/topics" => campaigns::topics::list,
        POST "/topics" => campaigns::topics::save,
        GET "/sandbox" => sandbox::show,
        GET "/recipients" => recipients::list,
        GET "/new-recipient" => person_form::new,
        POST "/new-recipient" => person_form::add,
        GET "/recipients/{id}" => person::show,
        POST "/recipients/{id}" => person::save_preferences,
        GET "/recipients/{id}/edit" => person_form::edit,
        POST "/recipients/{id}/edit" => person_form::save,
        GET "/recipients/{id}/export" => person::export,
        POST "/recipients/{id}/erase" => person::erase,
        GET "/consent" => recipients::export_consent,
        GET "/suppressions" => suppressions::list,
        POST "/suppressions" => suppressions::add,
        POST "/suppressions/{id}/lift" => suppressions::lift,
        GET "/imports" => imports::list,
        POST "/imports" => imports::upload,
        GET "/imports/{id}" => imports::show,
        POST "/imports/{id}" => imports::start,
        POST "/imports/{id}/cancel" => imports::cancel,
        GET "/imports/{id}/errors" => imports::errors,
        GET "/templates" => templates::list::show,
        GET "/new-template" => templates::list::new,
        POST "/new-template" => templates::list::add,
        GET "/templates/{id}" => templates::editor::open,
        POST "/templates/{id}" => templates::editor::submit,
        GET "/templates/{id}/history" => templates::history::show,
        POST "/templates/{id}/publish" => templates::history::publish,
        GET "/snippet" => templates::snippet::show,
        POST "/snippet" => templates::snippet::save,
        GET "/inbox" => inbox::show,
        POST "/inbox" => inbox::save_origins,
        POST "/inbox/sample" => inbox::send_sample,
        GET "/categories" => categories::list,
        GET "/new-category" => categories::new,
        POST "/new-category" => categories::add,
        GET "/categories/{id}" => categories::edit,
        POST "/categories/{id}" => categories::save,
        GET "/settings" => settings::show,
        POST "/settings" => settings::save,
        POST "/settings/logo" => settings::set_logo,
        POST "/settings/logo/remove" => settings::remove_logo,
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
        GET "/webhooks" => webhooks::list,
        POST "/webhooks" => webhooks::add,
        GET "/webhooks/{id}" => webhooks::show,
        POST "/webhooks/{id}" => webhooks::save,
        POST "/webhooks/{id}/roll" => webhooks::roll,
        POST "/webhooks/{id}/replay" => webhooks::replay,
        POST "/webhooks/{id}/delete" => webhooks::delete,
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
    let operator = routes! { "/operator":
        GET "" => console::system::show,
        GET "/link/{token}" => console::link_page,
        POST "/link/{token}" => console::enter,
        POST "/leave" => console::leave,
        GET "/tenants" => console::tenants::list,
        GET "/tenants/{id}" => console::tenants::show,
        POST "/tenants/{id}" => console::tenants::limit,
        POST "/tenants/{id}/suspend" => console::tenants::suspend,
        POST "/tenants/{id}/resume" => console::tenants::resume,
    };
    outside.into_iter().chain(inside).chain(operator).collect()
}

/// For recipients, whose link is their only credential.
pub fn recipient_routes() -> Vec<Route> {
    let routes = routes! { "":
        GET "/p/{token}" => center::show,
        POST "/p/{token}" => center::submit,
        GET "/p/{token}/unsubscribe" => center::ask_to_unsubscribe,
        POST "/p/{token}/unsubscribe" => center::unsubscribe,
        GET "/my-data/{token}" => center::own_data,
        GET "/logos/{tenant}/{hash}" => center::logo,
    };
    routes.into()
}
