//! Says why a forge did not do what was asked. No message holds the token.
//!
//! The variants of [`Error`] are what a caller acts on: stop, give up quietly, go on without, or try again.

/// The result of asking a forge.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a forge did not do as it was asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A mistake that the user must mend.
    #[error(transparent)]
    Setup(#[from] SetupError),
    /// The pull request has another head, or another target, by now.
    #[error("this run is not published, because the pull request has another head or target")]
    Moved,
    /// The forge turned the request down, and did nothing.
    #[error("{message}")]
    Refused {
        /// The HTTP status of its answer.
        status: u16,
        /// What was asked, and what it answered.
        message: String,
    },
    /// The forge is down or throttling. The request may have taken effect all the same.
    #[error(transparent)]
    Down(#[from] Outage),
}

/// A mistake in the variables, the token, or the run that was to be published.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message describes it")]
pub enum SetupError {
    #[error("PALISADE_FORGE is `{0}`, and not github, gitlab, bitbucket, gitea or azure")]
    UnknownForge(String),
    #[error("PALISADE_PULL is `{0}`, which is not a number")]
    PullNotANumber(String),
    #[error("cannot read the event in {path}: {cause}")]
    UnreadableEvent { path: String, cause: String },
    #[error("there is no token for the forge; set {variable}")]
    NoToken { variable: &'static str },
    #[error("the forge's token holds a character that no token has")]
    MalformedToken,
    #[error("outside CI, set PALISADE_FORGE_URL to the forge's API, and PALISADE_REPOSITORY to owner/name")]
    NoRepository,
    #[error("the forge's address `{address}` is not a URL: {cause}")]
    MalformedAddress { address: String, cause: url::ParseError },
    #[error("{0}")]
    NoClient(palisade_http::ClientError),
    #[error("the forge cannot be reached at {origin}: {cause}")]
    Untrusted { origin: String, cause: palisade_http::Unreachable },
    #[error("the forge at {origin} points to another origin, where its token is not sent")]
    OtherOrigin { origin: String },
    #[error("the forge's list at {path} has more than {limit} pages")]
    TooManyPages { path: String, limit: usize },
    #[error(
        "Bitbucket does not say whose this token is; use an API token with the scope read:user:bitbucket, \
         or set PALISADE_ACCOUNT to its UUID"
    )]
    UnknownBitbucketAccount,
    #[error("this run is not published, because {0}")]
    ForeignRun(ForeignRun),
}

/// Why a run is not one that this pipeline may publish.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message describes it")]
pub enum ForeignRun {
    #[error("it reviewed a working tree, and not a commit; name one with --head")]
    WorkingTree,
    #[error("it is not as Palisade writes one")]
    Malformed,
    #[error("it is for another commit than this pipeline")]
    OtherCommit,
    #[error("it is for another pull request")]
    OtherPull,
    #[error("this pipeline is for no pull request; outside one, set PALISADE_PULL")]
    NoPull,
}

/// A failure that may pass. Each `request` is a method and a path, such as `GET /user`.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message describes it")]
pub enum Outage {
    #[error("the forge cannot be reached at {origin} for {request}: {cause}")]
    Unreachable { request: String, origin: String, cause: palisade_http::Unreachable },
    #[error("the answer to {request} is not JSON; is {root} the forge's API?")]
    NotJson { request: String, root: String },
    /// It answered with a server error, a rate limit, or one redirect too many.
    #[error("{message}")]
    Unavailable { message: String },
    #[error("GitLab has not yet worked out the diff of this head")]
    DiffNotReady,
}

/// Lets a caller carry on after a refusal that it expects.
pub(crate) trait Tolerate<T> {
    /// `None` in place of a refusal with one of these statuses. Every other error stays one.
    fn tolerate(self, statuses: &[u16]) -> Result<Option<T>>;
}

impl<T> Tolerate<T> for Result<T> {
    fn tolerate(self, statuses: &[u16]) -> Result<Option<T>> {
        match self {
            Ok(value) => Ok(Some(value)),
            Err(Error::Refused { status, .. }) if statuses.contains(&status) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
