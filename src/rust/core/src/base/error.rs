//! The error type, which the host language converts to its own conditions.

/// An error, with the zero-based indices of any offending variants.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{message}")]
    Input { message: String, variants: Vec<usize> },
    #[error("{0}")]
    TooLarge(String),
    #[error("There is not enough memory. Analyse less at once, use fewer threads, or ask for more memory.")]
    OutOfMemory,
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub fn input(message: impl Into<String>) -> Self {
        Self::at_variants(message, Vec::new())
    }

    pub fn at_variants(message: impl Into<String>, variants: Vec<usize>) -> Self {
        Self::Input { message: message.into(), variants }
    }
}

pub type Result<T> = std::result::Result<T, Error>;
