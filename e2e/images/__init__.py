"""What runs inside the test images. These modules are copied in without the harness, so none imports it."""
