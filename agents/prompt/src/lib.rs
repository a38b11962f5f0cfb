//! A reviewer whose brief is a Markdown file.

fn review() -> palisade_sdk::Result<()> {
    palisade_sdk::review::with_brief(&palisade_sdk::task::input("brief").unwrap_or_default())
}

palisade_sdk::reviewer!(review);
