//! The small closed vocabularies, each spelled the same in JSON, TOML and text.

macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name { $($(#[$doc])* #[serde(rename = $word)] $variant,)* }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $word,)* })
            }
        }
    };
}
pub(crate) use words;

words! {
    /// How much a finding matters.
    #[derive(Default)]
    Severity {
        /// Worth considering.
        #[default]
        Suggestion = "suggestion",
        /// A real fault of limited reach.
        Warning = "warning",
        /// Blocks the change.
        Critical = "critical",
    }
}

words! {
    /// How much review a change deserves.
    Tier {
        /// One generalist.
        Trivial = "trivial",
        /// Quality, security and documentation.
        Lite = "lite",
        /// Every reviewer that has something to look at.
        Full = "full",
    }
}

words! {
    /// What an agent asks for in place of a model's name.
    Class {
        /// Cheap and quick.
        Light = "light",
        /// The workhorse.
        Standard = "standard",
        /// The most capable.
        Deep = "deep",
    }
}
