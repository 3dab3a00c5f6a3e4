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
        /// A webhook tells of statuses, consent and suppressions.
        Webhooks,
        /// Manage every member but the owners, and read the audit log.
        Team,
    }
}
