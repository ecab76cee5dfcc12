//! A sea-of-nodes IR with its builder, analyses, verifier and text form.
