//! The HTTP server: its routes, and what happens around every request.

pub mod body;
mod callbacks;
mod cors;
pub mod extract;
pub mod problem;
pub mod prometheus;

use std::{
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::{MatchedPath, Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
    serve::ListenerExt,
};
use domain::{RequestId, new_id};
use service::Service;
use tokio::{net::TcpListener, time::sleep};
use tokio_util::sync::CancellationToken;

use self::problem::Problem;
use crate::api;

/// How long requests under way get to finish at shutdown.
const LAST_CALL: Duration = Duration::from_secs(15);

pub async fn serve(listener: TcpListener, service: &Arc<Service>, stop: &CancellationToken) {
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    let routes = routes(service).with_state(service.clone());
    let routes = routes.into_make_service_with_connect_info::<SocketAddr>();
    let server =
        axum::serve(listener, routes).with_graceful_shutdown(stop.clone().cancelled_owned());
    tokio::select! {
        _ = server => {}
        () = async { stop.cancelled().await; sleep(LAST_CALL).await } => {}
    }
}

fn routes(service: &Service) -> Router<Arc<Service>> {
    let no_route = "There is nothing at this path. The API is described at /openapi.json.";
    let no_method = "This path takes other methods. See /openapi.json.";
    api::routes()
        .merge(app::router(service))
        .route("/callbacks/{id}", post(callbacks::hear))
        .route("/healthz", get(async || "alive\n"))
        .route("/readyz", get(ready))
        .fallback(async move |headers: HeaderMap| {
            let problem =
                || Problem::new(StatusCode::NOT_FOUND, "not_found", no_route).into_response();
            app::not_found_page(&headers).unwrap_or_else(problem)
        })
        .method_not_allowed_fallback(async move || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", no_method)
        })
        .layer(middleware::from_fn(observe))
}

async fn ready(State(service): State<Arc<Service>>) -> Result<&'static str, Problem> {
    service.check_ready().await?;
    Ok("ready\n")
}

/// Gives the request an id, and logs it. The log has the route's pattern and not its path, which
/// can hold a person's id or a token.
async fn observe(mut request: Request, next: Next) -> Response {
    let (id, started): (RequestId, _) = (new_id(), Instant::now());
    request.extensions_mut().insert(id);
    let method = request.method().clone();
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map(MatchedPath::as_str);

    let site = cors::site_of(&request);
    let mut response = if site.is_some() && method == Method::OPTIONS {
        cors::preflight()
    } else {
        next.run(request).await
    };
    site.into_iter().for_each(|site| cors::allow(site, &mut response));
    let problem = response.extensions_mut().remove::<Problem>();
    let (status, ms) = (response.status().as_u16(), started.elapsed().as_millis() as u64);
    let label = route.unwrap_or_default().to_owned();
    let class = ["1xx", "2xx", "3xx", "4xx", "5xx"]
        .get(usize::from(status / 100 - 1))
        .copied()
        .unwrap_or_default();
    metrics::histogram!("tidings_request_seconds", "route" => label, "status" => class)
        .record(started.elapsed());
    let code = problem.as_ref().map(|problem| problem.code);
    match problem.as_ref().and_then(|problem| problem.cause.as_deref()) {
        Some(cause) => tracing::error!(request = %id, %method, route, status, code, ms, cause),
        None => tracing::info!(request = %id, %method, route, status, code, ms),
    }
    if let Some(problem) = problem {
        *response.body_mut() = problem.with_request(id).to_json().into();
        response.headers_mut().remove("content-length");
    }
    let header = HeaderValue::try_from(id.to_string()).expect("an id is ASCII");
    response.headers_mut().insert("x-request-id", header);
    response
}
