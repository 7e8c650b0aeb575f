"""What runs inside the test images. Each module stands alone, since it is copied in as one file."""
