#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    tfmsg_fuzz::riegeli::check(data);
});
