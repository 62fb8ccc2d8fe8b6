"""What benchmarks of Kaggle competitions share: their checkout's layout, downloads, and preparation."""
