appId: dev.lidhop.app
productName: Lidhop
directories:
  output: release
  buildResources: assets
files:
  - dist
npmRebuild: false
mac:
  category: public.app-category.developer-tools
linux:
  category: Development
  executableName: lidhop-app
