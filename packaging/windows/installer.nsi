; package.py defines VERSION, NUMBERS, TARGET, COMPRESSOR, WORK, FILES, KIBIBYTES and OUTPUT.
Target ${TARGET}
SetCompressor /SOLID ${COMPRESSOR}
ManifestDPIAware true
RequestExecutionLevel user

!include LogicLib.nsh
!include MUI2.nsh

!define ENTRY "Software\Microsoft\Windows\CurrentVersion\Uninstall\Forkyard"

Name Forkyard
OutFile "${OUTPUT}"
InstallDir "$LOCALAPPDATA\Programs\Forkyard"
InstallDirRegKey HKCU "${ENTRY}" InstallLocation
BrandingText "Forkyard ${VERSION}"
VIProductVersion ${NUMBERS}
VIAddVersionKey ProductName Forkyard
VIAddVersionKey FileDescription "Forkyard installer"
VIAddVersionKey FileVersion ${VERSION}
VIAddVersionKey LegalCopyright ""

!define MUI_ICON "${WORK}/forkyard.ico"
!define MUI_UNICON "${WORK}/forkyard.ico"
!define MUI_FINISHPAGE_RUN "$INSTDIR\Forkyard.exe"
!define MUI_UNCONFIRMPAGE_TEXT_TOP "Forkyard will be removed. Your runs, forks and settings are kept."
!insertmacro MUI_PAGE_DIRECTORY
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; Every Forkyard process has this DLL loaded, which makes it unwritable. None is ended for
; the user, as it may be a worker in the middle of a run. An idle supervisor is asked to exit,
; and its processes get a moment to end.
!macro RequireNotRunning
  ${DoWhile} ${FileExists} "$INSTDIR\python\python312.dll"
    nsExec::Exec '"$INSTDIR\python\python.exe" -I -B -m forkyard serve --stop'
    Pop $0
    ${For} $1 1 10
      Sleep 500
      FileOpen $0 "$INSTDIR\python\python312.dll" a
      ${If} $0 != ""
        FileClose $0
        ${ExitDo}
      ${EndIf}
    ${Next}
    ${IfNot} ${Cmd} `MessageBox MB_RETRYCANCEL|MB_ICONEXCLAMATION "Forkyard is running. Close its window and any agent that uses it, and let its runs finish or cancel them." /SD IDCANCEL IDRETRY`
      SetErrorLevel 3
      Quit
    ${EndIf}
  ${Loop}
!macroend

!macro EditPath action
  nsExec::ExecToLog '"$INSTDIR\python\python.exe" -I -B "$INSTDIR\python\user_path.py" ${action} "$INSTDIR\bin"'
  Pop $0
  SendMessage ${HWND_BROADCAST} ${WM_SETTINGCHANGE} 0 "STR:Environment" /TIMEOUT=1000
!macroend

Section
  !insertmacro RequireNotRunning
  ; Only the old version knows which files were its own.
  ${If} ${FileExists} "$INSTDIR\Forkyard.exe"
  ${AndIf} ${FileExists} "$INSTDIR\Uninstall.exe"
    ExecWait '"$INSTDIR\Uninstall.exe" /S _?=$INSTDIR'
  ${EndIf}

  SetOutPath "$INSTDIR"
  File /r "${FILES}"
  WriteUninstaller "$INSTDIR\Uninstall.exe"
  !insertmacro EditPath add
  SetOutPath "$PROFILE" ; The shortcut's working folder.
  CreateShortcut "$SMPROGRAMS\Forkyard.lnk" "$INSTDIR\Forkyard.exe"

  WriteRegStr HKCU "${ENTRY}" DisplayName Forkyard
  WriteRegStr HKCU "${ENTRY}" DisplayVersion ${VERSION}
  WriteRegStr HKCU "${ENTRY}" DisplayIcon "$INSTDIR\Forkyard.exe"
  WriteRegStr HKCU "${ENTRY}" Publisher Forkyard
  WriteRegStr HKCU "${ENTRY}" InstallLocation "$INSTDIR"
  WriteRegStr HKCU "${ENTRY}" UninstallString '"$INSTDIR\Uninstall.exe"'
  WriteRegStr HKCU "${ENTRY}" QuietUninstallString '"$INSTDIR\Uninstall.exe" /S'
  WriteRegDWORD HKCU "${ENTRY}" EstimatedSize ${KIBIBYTES}
  WriteRegDWORD HKCU "${ENTRY}" NoModify 1
  WriteRegDWORD HKCU "${ENTRY}" NoRepair 1

  ; Any command starts the supervisor again, if schedules or pull requests wait for it.
  nsExec::Exec '"$INSTDIR\python\python.exe" -I -B -m forkyard runs --help'
  Pop $0
SectionEnd

Section Uninstall
  !insertmacro RequireNotRunning
  !insertmacro EditPath remove
  Delete "$SMPROGRAMS\Forkyard.lnk"
  DeleteRegKey HKCU "${ENTRY}"
  ; File by file: the folder may hold things that are not ours.
  !include /CHARSET=UTF8 "${WORK}/delete.nsh"
  Delete "$INSTDIR\Uninstall.exe"
  RMDir "$INSTDIR"
SectionEnd
