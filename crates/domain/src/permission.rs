//! What a caller may do. An API key's scopes are a list of these.

words! {
    Permission as "text" {
        /// Send, cancel and retry. A send can also create or update the recipients that it names.
        Send,
        /// Read notifications, deliveries, refusals and the sandbox.
        Log,
        Recipients,
        Campaigns,
        Templates,
        Categories,
        Providers,
        Keys,
        Settings,
    }
}
