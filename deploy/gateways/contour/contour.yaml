# Add this to contour.yaml in the ConfigMap "contour", then restart Contour.
rateLimitService:
  extensionService: projectcontour/ration
  domain: contour
  failOpen: false
  enableXRateLimitHeaders: true
