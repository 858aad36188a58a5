//! Keeping secrets from the agent and out of the ledger. Nothing here does I/O.

#![forbid(unsafe_code)]

mod arguments;
pub mod document;
mod lost;
mod masking;
mod shapes;
mod stub;

use aixgate_analysis::secret_names as names;
pub use arguments::mask_arguments;
pub use lost::drops_a_value;
pub use masking::{Masking, mask, unmask};
pub use names::is_secret_name;
pub use stub::{MAX_INPUT, opaque, stub};
