//! Every adapter against the simulator, and against what others have published.

mod callbacks;
mod contract;
mod email;
mod harness;
mod lookups;
mod published;
mod push;
mod samples;
mod settings;
mod sms;
mod smtp;
