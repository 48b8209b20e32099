#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    tfmsg_fuzz::scan::check(data);
});
