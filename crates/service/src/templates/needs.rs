//! Whether a send has the data that its template reads, found out before anyone is sent anything.

use std::sync::Arc;

use domain::Channel;
use templates::{Context, Data, RenderError, Template};

use crate::directory::Setup;

/// The first variable that would have no value. What a recipient lacks is not known until sending.
///
/// Unless `thorough`, a render too heavy to run among other tasks is left for sending to try.
pub(crate) async fn lacking(
    setup: &Setup,
    template: &Arc<Template>,
    channels: &[Channel],
    layers: Vec<Arc<Data>>,
    thorough: bool,
) -> Option<String> {
    let context = |locale| Context::for_anyone(locale, &setup.rules.zone, [""; 2], layers.clone());
    let anyone = context("");
    for &channel in channels {
        for locale in template.locales_in_doubt(channel, &anyone) {
            let rendered = match thorough {
                true => Box::pin(template.render(channel, context(locale))).await,
                false => template.render_quickly(channel, &context(locale)),
            };
            match rendered {
                Err(RenderError::Missing { variable, .. }) if !variable.contains("recipient.") => {
                    return Some(variable);
                }
                _ => {}
            }
        }
    }
    None
}
