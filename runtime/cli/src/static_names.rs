//! Keeps a static glibc from loading the machine's modules for looking up names, which were built for another glibc.

use std::ffi::{c_char, c_int};

unsafe extern "C" {
    fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
}

/// Overrides `nsswitch.conf` with the sources that glibc has in itself. It must run before any thread starts.
pub fn use_built_in_sources() {
    for (database, sources) in [(c"hosts", c"files dns"), (c"passwd", c"files"), (c"group", c"files")] {
        // SAFETY: both texts end in a zero, and no other thread looks up a name.
        unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
    }
}
