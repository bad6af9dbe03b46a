"""Training samples: targets, distillation, caching, augmentation and batching."""
