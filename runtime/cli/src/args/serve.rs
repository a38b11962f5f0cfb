//! The arguments of `serve`.

use std::path::PathBuf;

use clap::Args;

use super::shared::Team;

#[derive(Args)]
pub struct Serve {
    /// The address to listen at
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    pub listen: String,
    /// The folder for mirrors, caches and the SQLite database [default: ~/.local/state/palisade/serve]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// A PostgreSQL database that several instances share [default: SQLite]
    #[arg(long, env = "PALISADE_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database: Option<String>,
    #[command(flatten)]
    pub team: Team,
}
