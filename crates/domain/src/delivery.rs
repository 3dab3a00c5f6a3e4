//! What can become of a delivery, and why.

words! {
    Status as "status" {
        Queued,
        InFlight,
        /// The provider accepted it.
        HandedOff,
        /// The provider reported that it arrived.
        Delivered,
        Bounced,
        Failed,
        Suppressed,
        Expired,
        Cancelled,
        /// The provider may have it.
        Unknown,
    }
}

impl Status {
    pub fn can_be_retried_by_hand(self) -> bool {
        matches!(self, Self::Failed | Self::Expired | Self::Unknown)
    }
}

words! {
    Reason as "text" {
        Scheduled,
        Standby,
        WaitEnded,
        EarlierChannelFailed,
        Online,
        ReachedElsewhere,
        Retry,
        RetriedByHand,
        Quota,
        QuietHours,
        PreferencesChanged,
        Throttled,
        NoProvider,
        AccountProblem,
        NoAddress,
        UnknownRecipient,
        AddressSuppressed,
        Stop,
        Complaint,
        OptedOut,
        NoConsent,
        LeftTopic,
        ChannelNotPreferred,
        FrequencyCap,
        PromotionalCap,
        RecipientErased,
        DeadlinePassed,
        CancelledByRequest,
        CampaignPaused,
        CampaignCancelled,
        RenderFailed,
        Rejected,
        AttemptsExhausted,
        BadAddress,
        Undelivered,
        ProviderDown,
        Budget,
        Suspended,
        CountryNotAllowed,
        MoreDevices,
        HarmlessRepeat,
        PossibleDuplicate,
        NoReply,
        LeaseLapsed,
        Restored,
    }
}

impl Reason {
    /// The reason in plain words, to follow a status.
    pub fn explain(self) -> &'static str {
        match self {
            Self::Scheduled => "it is scheduled for later",
            Self::Standby => "another channel of its route is tried first",
            Self::WaitEnded => "the wait for the channel before it has ended",
            Self::EarlierChannelFailed => "the channel before it could not be used",
            Self::Online => "the recipient was online, and is told in the app alone",
            Self::ReachedElsewhere => "another channel of its route reached the recipient",
            Self::Retry => "the last attempt failed and will be repeated",
            Self::RetriedByHand => "it was retried by hand",
            Self::Quota => "the provider account's quota is in use",
            Self::QuietHours => "the recipient has quiet hours",
            Self::PreferencesChanged => "the recipient's quiet hours changed",
            Self::Throttled => "the provider asked us to slow down",
            Self::NoProvider => "no provider account takes it",
            Self::AccountProblem => "the provider refuses this account's credentials or settings",
            Self::NoAddress => "the recipient has no address on this channel",
            Self::UnknownRecipient => "no recipient has this id",
            Self::ChannelNotPreferred => "the recipient prefers other channels",
            Self::AddressSuppressed => "the address is on the suppression list",
            Self::Stop => "this number replied STOP",
            Self::Complaint => "this address reported a message as spam",
            Self::OptedOut => "the recipient opted out",
            Self::NoConsent => "the recipient has not opted in to this category",
            Self::LeftTopic => "the recipient left its topic",
            Self::CampaignPaused => "its campaign is paused",
            Self::CampaignCancelled => "its campaign was cancelled",
            Self::FrequencyCap => "the recipient has reached the frequency cap",
            Self::PromotionalCap => "the recipient has reached the day's promotional cap",
            Self::RecipientErased => "the recipient was erased",
            Self::DeadlinePassed => "its deadline passed before it could go",
            Self::CancelledByRequest => "the notification was cancelled",
            Self::RenderFailed => "the template could not be rendered",
            Self::Rejected => "the provider refused this message",
            Self::AttemptsExhausted => "every attempt failed",
            Self::BadAddress => "the provider says that the address does not work",
            Self::Undelivered => "the provider could not deliver it",
            Self::ProviderDown => "the provider is down or cannot be reached",
            Self::Suspended => "the operator has suspended this organisation's sending",
            Self::Budget => "the month's budget is spent",
            Self::CountryNotAllowed => "the number's country is not among those allowed for SMS",
            Self::MoreDevices => "the recipient has more devices",
            Self::HarmlessRepeat => "the provider never answered, and a repeat cannot double it",
            Self::PossibleDuplicate => {
                "its outcome stayed unknown, and its category prefers a duplicate to a loss"
            }
            Self::NoReply => "the provider was given the message and never answered",
            Self::Restored => {
                "it was waiting in a backup that has been restored, and may have gone since"
            }
            Self::LeaseLapsed => "the worker stopped before it recorded the provider's answer",
        }
    }
}
