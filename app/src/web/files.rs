//! Files, in and out.

use axum::{
    body::Body,
    extract::Request,
    http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use domain::Invalid;
use multer::{Constraints, Field, Multipart, SizeLimit};
use service::Download;

/// What a form adds around its file.
const WRAPPING: u64 = 16 * 1024;

pub fn download(Download { name, content_type, pieces }: Download) -> Response {
    let attachment = format!("attachment; filename=\"{name}\"");
    let headers = [
        (CONTENT_TYPE, content_type),
        (CONTENT_DISPOSITION, &attachment),
        (CACHE_CONTROL, "no-store"),
    ];
    (headers, Body::from_stream(pieces)).into_response()
}

/// The file of a form whose one field is `name`. It is read as it arrives.
pub async fn uploaded(
    request: Request,
    name: &str,
    most_bytes: u64,
    too_large: Invalid,
) -> Result<Field<'static>, Invalid> {
    let (parts, body) = request.into_parts();
    let header = |name| parts.headers.get(name).and_then(|value| value.to_str().ok());
    let (missing, most) = (|| Invalid::new(name, "Choose a file."), most_bytes + WRAPPING);
    if header("content-length").and_then(|text| text.parse::<u64>().ok()) > Some(most) {
        return Err(too_large);
    }
    let boundary = multer::parse_boundary(header("content-type").unwrap_or_default())
        .map_err(|_| missing())?;
    let limit = Constraints::new().size_limit(SizeLimit::new().whole_stream(most));
    let mut form = Multipart::with_constraints(body.into_data_stream(), boundary, limit);
    form.next_field().await.ok().flatten().ok_or_else(missing)
}
